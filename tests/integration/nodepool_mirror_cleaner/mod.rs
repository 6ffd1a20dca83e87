//! nodepool-mirror-cleaner, with a management API server and another for the guests.

mod guests;
mod limits;
mod races;
mod restores;
mod rules;

use harness::hypershift::{CONTROLLER, Fleet, Hosted};
use harness::{ClientAuthority, Controller, Object, Plane, Release, Shared, Value, json};

struct Planes {
    management: Plane,
    guests: Plane,
    authority: ClientAuthority,
}

static PLANES: Shared<Planes> = Shared::new(|| {
    let authority = ClientAuthority::default();
    let guests = Plane::builder().name("kube-apiserver").argument(&authority.flag());
    let guests = std::thread::spawn(|| guests.start());
    let planes = Planes { management: Plane::start(), guests: guests.join().unwrap(), authority };
    planes.fleet().install();
    planes
});

impl Planes {
    fn fleet(&self) -> Fleet<'_> {
        Fleet { management: &self.management, guests: &self.guests }
    }

    /// A hosted cluster in a new namespace, and a release that looks after that namespace. It has
    /// no grace period unless `values` gives it one.
    fn site(&self, values: Value) -> (Hosted<'_>, Release<'_>) {
        let namespace = self.management.namespace("clusters");
        let release = self.management.release(CONTROLLER).watching(&namespace);
        let release = release.values(json!({"grace": "0s"})).values(values);
        (self.fleet().host(&namespace, "demo"), release.install())
    }

    /// Another hosted cluster in the same namespace.
    fn beside(&self, hosted: &Hosted, name: &str) -> Hosted<'_> {
        self.fleet().host(hosted.cluster.namespace(), name)
    }
}

/// Waits for the log line of a decision about a copy, or about the cluster if `copy` is empty.
#[track_caller]
fn decided(controller: &Controller, hosted: &Hosted, copy: &str, reason: &str) -> Value {
    controller.wait_log(&[("key", &hosted.key(copy)), ("reason", reason)])
}

/// The names of what the controller has tried to change in a guest, in order.
fn written(hosted: &Hosted) -> Vec<String> {
    let writes = hosted.proxy.calls().into_iter().filter(|call| call.is_write());
    let mut names: Vec<_> = writes.map(|call| call.name).collect();
    names.sort();
    names
}

fn metadata(metadata: Value) -> Value {
    json!({"metadata": metadata})
}

fn ignored(value: Value) -> Value {
    metadata(json!({"annotations": {api_types::IGNORE: value}}))
}

fn finalizer() -> Value {
    metadata(json!({"finalizers": ["example.com/hold"]}))
}
