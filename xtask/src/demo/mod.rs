//! `cargo xtask demo`: a scene for each controller and one for `impact`, each on its own control plane.
//!
//! A scene checks everything that it says, and panics where something is not so.

mod bmh_ownerref;
mod delete_guard;
mod guestoptions_gc;
mod impact;
mod nodepool_mirror_cleaner;
mod ownerref_migrator;
mod publish_controller;

use anyhow::Result;

use crate::{narrate, workspace};

/// The one scene that is about a command, and not a controller.
const IMPACT: &str = "impact";

#[rustfmt::skip]
const SCENES: &[(&str, fn())] = &[
    ("ownerref-migrator", ownerref_migrator::scene),
    ("bmh-ownerref", bmh_ownerref::scene),
    ("nodepool-mirror-cleaner", nodepool_mirror_cleaner::scene),
    ("guestoptions-gc", guestoptions_gc::scene),
    ("publish-controller", publish_controller::scene),
    ("delete-guard", delete_guard::scene),
    (IMPACT, impact::scene),
];

/// Plays one scene, or all.
pub fn run(controller: Option<&str>) -> Result<()> {
    let scenes = workspace::select(SCENES, controller)?;
    let controllers = workspace::names(&scenes).into_iter().filter(|name| *name != IMPACT);
    let mut programs = Vec::from_iter(controllers.flat_map(workspace::programs));
    programs.extend(controller.filter(|name| *name == IMPACT).map(|_| harness::migrator::PLUGIN));
    workspace::build(&programs)?;
    harness::assets::find("kube-apiserver")?;
    for (name, scene) in scenes {
        narrate::title(name);
        scene();
    }
    Ok(())
}
