//! `cargo xtask demo`: a scene for each controller, on a control plane of its own.
//!
//! A scene checks everything that it says, and panics where something is not so.

mod bmh_ownerref;
mod guestoptions_gc;
mod nodepool_mirror_cleaner;
mod ownerref_migrator;
mod publish_controller;

use anyhow::Result;

use crate::{narrate, workspace};

#[rustfmt::skip]
const SCENES: &[(&str, fn())] = &[
    ("ownerref-migrator", ownerref_migrator::scene),
    ("bmh-ownerref", bmh_ownerref::scene),
    ("nodepool-mirror-cleaner", nodepool_mirror_cleaner::scene),
    ("guestoptions-gc", guestoptions_gc::scene),
    ("publish-controller", publish_controller::scene),
];

/// Plays one controller's scene, or all.
pub fn run(controller: Option<&str>) -> Result<()> {
    let scenes = workspace::select(SCENES, controller)?;
    workspace::build(&workspace::names(&scenes))?;
    harness::assets::find("kube-apiserver")?;
    for (name, scene) in scenes {
        narrate::title(name);
        scene();
    }
    Ok(())
}
