//! `cargo xtask interop`: the controllers against real peers, which must be on `PATH`.

mod bmh_ownerref;
mod guestoptions_gc;
mod ownerref_migrator;
mod publish_controller;

use anyhow::{Context, Result, ensure};
use harness::{Binary, Plane};

use crate::{narrate, workspace};

type Trial = fn() -> Result<()>;

#[rustfmt::skip]
const TRIALS: &[(&str, Trial)] = &[
    ("ownerref-migrator", ownerref_migrator::trial),
    ("bmh-ownerref", bmh_ownerref::trial),
    ("guestoptions-gc", guestoptions_gc::trial),
    ("publish-controller", publish_controller::trial),
];

/// Runs one controller's trial, or all. One that cannot run fails, and the others still run.
pub fn run(controller: Option<&str>) -> Result<()> {
    let trials = workspace::select(TRIALS, controller)?;
    let (mut binaries, mut failed) = (workspace::controllers(), Vec::new());
    binaries.retain(|binary| trials.iter().any(|(name, _)| name == binary));
    workspace::build(&binaries.iter().map(String::as_str).collect::<Vec<_>>())?;
    for (name, trial) in trials {
        narrate::title(name);
        if let Err(error) = trial() {
            eprintln!("error: {error:#}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "interop failed for {}", failed.join(", "));
    Ok(())
}

/// The peer `name` from `PATH`; `source` tells the user where to get it.
pub fn peer(name: &str, source: &str) -> Result<Binary> {
    let path = harness::assets::on_path(name);
    path.map(Binary::at).with_context(|| format!("{name} is not on PATH; it comes from {source}"))
}

fn clusterctl(plane: &Plane) -> Result<Binary> {
    let clusterctl = peer("clusterctl", "kubernetes-sigs/cluster-api, v1.11 or later")?;
    Ok(clusterctl.home(plane.folder()).env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true"))
}
