//! A piece of each controller's work, which can be asked for again and again.

use anyhow::{Result, bail};
use harness::{Crd, Kind, Object, Plane, Value, json};

/// What e2e needs to know of a controller.
pub trait Job {
    /// The CRDs that it needs.
    fn crds(&self) -> Vec<Crd> {
        Vec::new()
    }

    /// Makes what its chart refers to, if need be, and gives its values.
    fn values(&self, _plane: &Plane) -> Value {
        json!({})
    }

    /// Makes new work, waits until it is done, and says what happened.
    fn work(&self, plane: &Plane) -> &'static str;

    /// The kinds on which its work leaves its finalizer.
    fn guarded(&self) -> Vec<Kind<'static>> {
        Vec::new()
    }

    /// Checks what else must hold once its chart has gone.
    fn check_uninstalled(&self, _plane: &Plane) {}
}

pub fn of(controller: &str) -> Result<Box<dyn Job>> {
    Ok(match controller {
        "ownerref-migrator" => Box::new(Migrator),
        _ => bail!("e2e has no work for {controller}"),
    })
}

struct Migrator;

impl Job for Migrator {
    fn work(&self, plane: &Plane) -> &'static str {
        let namespace = plane.namespace("migrator");
        let owner = plane.create(&Kind::CONFIG_MAP.named(&namespace, "owner")).reference();
        let broken = owner.clone().with(json!({"apiVersion": "v1alpha1"}));
        let child = Kind::CONFIG_MAP.named(&namespace, "child");
        let child = plane.create(&child.with(json!({"metadata": {"ownerReferences": [broken]}})));
        plane.wait(&child, "its reference is mended", |child| child.owners() == [owner.clone()]);
        "mended a reference to a version that is not served"
    }
}
