//! `impact` is asked beside the real Cluster API, CAPM3 and baremetal-operator, and the delete is then sent.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use harness::managers::CAPM3_1_14;
use harness::managers::metal3::{Management, Workload};
use harness::metal3::HOST;
use harness::migrator::PLUGIN;
use harness::{Binary, Object, Plane, Propagation, Value};

use crate::narrate::{act, ok, show};

pub fn trial() -> Result<()> {
    let management = Management::start(&CAPM3_1_14);
    let workload = Workload::create(&management, 2);
    workload.wait_running(&management, 2, &[]);
    compare(&management, &workload.workers, Propagation::Orphan)?;
    compare(&management, &workload.cluster, Propagation::Background)
}

fn compare(plane: &Plane, object: &Value, propagation: Propagation) -> Result<()> {
    let (namespace, cascade) =
        (object.namespace(), format!("--cascade={propagation:?}").to_lowercase());
    let impact = |subject: &str, flags: &[&str]| {
        Binary::new(PLUGIN)
            .kubeconfig(plane.kubeconfig())
            .exec(&[&["impact", subject, "-n", namespace], flags].concat())
    };
    let subject = format!("{}/{}", object.text("/kind"), object.name());
    act(format!("impact {subject} {cascade}"));
    show(impact(&subject, &[&cascade]).stdout);
    let answer = impact(&subject, &[&cascade, "-o", "json"]).expect(0).json().remove(0);
    let everything = impact(&format!("ns/{namespace}"), &["-o", "json"]).json().remove(0);
    let provisioned = || {
        let hosts = plane
            .list(HOST, namespace)
            .into_iter()
            .filter(|it| it.text("/status/provisioning/state") != "available");
        BTreeSet::from_iter(hosts.map(|it| it.name().to_owned()))
    };
    let before = provisioned();

    plane.delete_with(object, propagation);
    let named = |it: &Value| it.kind().named(it.text("/namespace"), it.text("/name"));
    let deleted =
        Vec::from_iter(answer.items("/objects").iter().filter(|it| it["outcome"] == "deleted"));
    deleted.iter().for_each(|it| plane.wait_gone(&named(it)));
    plane.wait_for_collector();
    let is_announced = |it: &Value| deleted.iter().any(|other| other["uid"] == it["uid"]);
    let others = everything.items("/objects").iter().filter(|it| !is_announced(it)).map(named);
    let unannounced = Vec::from_iter(others.filter(|it| !plane.exists(it)).map(|it| it.title()));
    ensure!(unannounced.is_empty(), "these went unannounced: {unannounced:?}");

    let warning = answer.items("/warnings").iter().find(|it| it["reason"] == "HostDeprovisioned");
    let is_named = |host: &&String| {
        warning.is_some_and(|it| it.text("/message").contains(&format!("/{host}")))
    };
    let announced = BTreeSet::from_iter(before.iter().filter(is_named).cloned());
    let wiped = &before - &provisioned();
    ensure!(
        !wiped.is_empty() && wiped == announced,
        "{wiped:?} were wiped, and {announced:?} announced"
    );
    ok(format!(
        "The {} announced objects went, and no other. The announced hosts were wiped: {wiped:?}.",
        deleted.len()
    ));
    Ok(())
}
