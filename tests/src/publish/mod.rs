//! What publish-controller's tests, demo scene, interop run and benchmark share.

mod images;
mod objects;

use std::sync::Arc;

pub use images::{ImageMaker, Product};
pub use objects::*;
use serde_json::{Value, json};

use crate::vcenter::{FakeVcenter, Site};
use crate::{Controller, Object, Plane, Release};

pub const CONTROLLER: &str = "publish-controller";

/// A namespace with the VM `web`, the default content library `ovf` and the inventory library
/// `templates`, and the vCenter that has all three.
pub struct Studio<'a, V = FakeVcenter> {
    pub plane: &'a Plane,
    pub namespace: String,
    pub vcenter: Arc<V>,
}

impl<'a, V: std::ops::Deref<Target = Site>> Studio<'a, V> {
    pub fn with(plane: &'a Plane, vcenter: V) -> Self {
        let namespace = plane.namespace("publish");
        let default = json!({"metadata": {"labels": {DEFAULT_LIBRARY: ""}}});
        plane.create_with_status(&vm(&namespace, "web", &vcenter.vm));
        plane.create_with_status(&library(&namespace, "ovf", &vcenter.library).with(default));
        plane.create_with_status(&inventory(&namespace, "templates", &vcenter.folder));
        Self { plane, namespace, vcenter: Arc::new(vcenter) }
    }

    /// A companion's release for this namespace.
    pub fn companion(&self) -> Release<'a> {
        self.plane.release(CONTROLLER).watching(&self.namespace).install()
    }

    /// A standalone release for this namespace.
    pub fn standalone(&self) -> Release<'a> {
        let vcenter = json!({"vcenter": {"url": self.vcenter.url, "credentialsSecret": "vcenter"}});
        self.plane.release(CONTROLLER).watching(&self.namespace).values(vcenter).install()
    }

    /// Runs a standalone release against this vCenter, with these flags besides.
    #[track_caller]
    pub fn run(&self, release: &Release, flags: &[&str]) -> Controller {
        let site = self.vcenter.args();
        let flags: Vec<_> = site.iter().map(String::as_str).chain(flags.iter().copied()).collect();
        release.run(&flags)
    }

    /// Asks for `web` to be published to a library, as an item with the request's name.
    #[track_caller]
    pub fn publish(&self, name: &str, library: &str) -> Value {
        self.plane.create(&request(&self.namespace, name, "web", library))
    }

    /// Waits until a request or a group says that it is complete.
    #[track_caller]
    pub fn completed(&self, request: &Value) -> Value {
        self.plane.wait(request, "it is complete", is_complete)
    }

    /// Waits until a condition has this reason.
    #[track_caller]
    pub fn shows(&self, request: &Value, condition: &str, reason: &str) -> Value {
        self.plane.wait(request, &format!("{condition} is {reason}"), |now| {
            now.condition(condition).is_some_and(|found| found["reason"] == reason)
        })
    }
}

impl<'a> Studio<'a> {
    /// With a fake vCenter of its own.
    pub fn new(plane: &'a Plane) -> Self {
        Self::with(plane, FakeVcenter::start().expect("the fake vCenter starts"))
    }

    /// Adds a VM, in the cluster and in vCenter.
    pub fn add_vm(&self, name: &str) -> Value {
        self.plane.create_with_status(&vm(&self.namespace, name, &self.add_vm_to_vcenter(name)))
    }

    /// Adds a VM in vCenter only, and gives its ID.
    pub fn add_vm_to_vcenter(&self, name: &str) -> String {
        let id = format!("vm-{name}");
        self.vcenter.add_vm(&id, &[]);
        id
    }

    /// The finished items and templates.
    pub fn products(&self) -> Vec<Product> {
        self.vcenter.products()
    }

    /// Makes an image of every finished item and template, until it is dropped.
    pub fn image_maker(&self) -> ImageMaker {
        let vcenter = self.vcenter.clone();
        ImageMaker::start(self.plane, &self.namespace, move || vcenter.products())
    }
}
