//! The vCenter client's checks, and a whole fan-out, against govmomi's simulator.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use harness::{
    guestoptions::*,
    vcenter::{Vcsim, block_on, checks},
};

use crate::narrate::{act, ok};

pub fn trial() -> Result<()> {
    let vcsim = Vcsim::start()?;
    act("The vCenter client");
    for (name, check) in checks::ALL {
        check(&vcsim).context(*name)?;
        ok(name);
    }

    act("A fan-out");
    let option =
        block_on(async { Ok(vcsim.client()?.config_option(&vcsim.cluster, "vmx-21").await?) });
    let guests = option?.context("no config option")?.guests;
    let names: Vec<_> = guests.iter().filter_map(|g| guestoptions_gc::guest_name(&g.id)).collect();
    ensure!(names.len() > 100, "vcsim reports only {} guests", names.len());
    let all_with = |versions| Vec::from_iter(names.iter().map(|name| (name.as_str(), versions)));

    let plane = plane();
    let target = target(&plane, &vcsim.cluster);
    let [old, new] = ["vmx-20", "vmx-21"].map(|name| version(&plane, name, &[&target], &[]));
    let release = standalone(&plane, &vcsim);
    let controller = release.run(&flags(&vcsim.args(), &[]));
    wait_for_guests(&plane, &all_with("vmx-20 vmx-21"));
    ok(format!("{} guests, each with both entries and both owners", names.len()));

    plane.delete(&old);
    plane.wait_gone(&old);
    wait_for_guests(&plane, &all_with("vmx-21"));
    ok("a deleted hardware version leaves every guest");
    plane.delete(&new);
    plane.wait_gone(&new);
    wait_for_guests(&plane, &[]);
    ok("the guests go with the last one");
    ensure!(controller.terminate().success(), "it did not stop cleanly");

    act("--discover-versions");
    let versions =
        block_on(async { Ok(vcsim.client()?.hardware_versions(&vcsim.cluster).await?) })?;
    ensure!(versions.len() > 10, "vcsim reports only {versions:?}");
    let release = discovering(&plane, &vcsim);
    let _controller = release.run(&flags(&vcsim.args(), &["--qps=0"]));
    let joined = Vec::from_iter(BTreeSet::from_iter(versions.iter().map(String::as_str))).join(" ");
    wait_for_guests(&plane, &all_with(&joined));
    ok(format!("one ConfigTarget gives {} versions, each with every guest", versions.len()));
    Ok(())
}
