//! The charts: what they render, and what a real API server makes of it.

mod gitops;
mod install;
mod migrator_policy;
mod migrator_scope;
mod notes;
mod removal;
mod render;

use harness::{Crd, Plane, Shared, Value};

static PLANE: Shared<Plane> = Shared::new(|| {
    let plane = Plane::start();
    plane.install(&[Crd::new("example.com", "Widget", "widgets").status::<Value>()]);
    plane
});
