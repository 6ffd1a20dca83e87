//! VM Operator's guest options: their CRDs, and a writer that follows VM Operator's order.

use std::collections::BTreeMap;

use guestoptions_gc::{api, guest_name};

use crate::{Client, Crd, Kind, Object, Plane, Release, Value, eventually_eq, json, vcenter::Site};

pub const NAME: &str = "guestoptions-gc";
const API_VERSION: &str = "vim.vmware.com/v1alpha1";
pub const TARGET: Kind = Kind(API_VERSION, api::CONFIG_TARGET);
pub const VERSION: Kind = Kind(API_VERSION, api::CONFIG_OPTIONS);
pub const GUEST: Kind = Kind(API_VERSION, api::GUEST_OPTIONS);

pub fn crds() -> [Crd; 3] {
    let crd = |kind: Kind, plural| {
        Crd::new(api::GROUP, kind.1, plural).versions(&["v1alpha1"]).cluster_scoped()
    };
    [
        crd(TARGET, "configtargets").spec::<api::TargetSpec>(),
        crd(VERSION, "virtualmachineconfigoptions")
            .spec::<api::VersionSpec>()
            .status::<api::VersionStatus>(),
        crd(GUEST, "virtualmachineguestoptions")
            .spec::<api::GuestSpec>()
            .status::<api::GuestStatus>(),
    ]
}

/// A plane with the CRDs and the garbage collector.
pub fn plane() -> Plane {
    let plane = Plane::start();
    plane.install(&crds());
    plane.start_collector();
    plane
}

/// A release with the rights of standalone mode. Run it with [`flags`].
pub fn standalone<'a>(plane: &'a Plane, site: &Site) -> Release<'a> {
    let vcenter = json!({"url": site.url, "credentialsSecret": "vcenter"});
    plane.release(NAME).values(json!({"vcenter": vcenter})).install()
}

/// A standalone release with the rights for `--discover-versions`.
pub fn discovering<'a>(plane: &'a Plane, site: &Site) -> Release<'a> {
    let vcenter = json!({"url": site.url, "credentialsSecret": "vcenter"});
    plane.release(NAME).values(json!({"vcenter": vcenter, "discoverVersions": true})).install()
}

/// The flags for a site, and more.
pub fn flags<'a>(site: &'a [String], more: &[&'a str]) -> Vec<&'a str> {
    site.iter().map(String::as_str).chain(more.iter().copied()).collect()
}

/// Creates the ConfigTarget of a cluster.
pub fn target(client: &Client, cluster: &str) -> Value {
    client.create(&TARGET.named("", cluster).with(json!({"spec": {"id": {"id": cluster}}})))
}

/// Creates the ConfigOptions of a hardware version.
pub fn version(client: &Client, name: &str, targets: &[&Value], finalizers: &[&str]) -> Value {
    let owners: Vec<_> = targets.iter().map(|target| target.reference()).collect();
    client.create(&VERSION.named("", name).with(json!({
        "metadata": {"ownerReferences": owners, "finalizers": finalizers},
        "spec": {"hardwareVersion": name},
    })))
}

/// Names the guest of an ID.
pub fn guest(id: &str) -> Value {
    GUEST.named("", &guest_name(id).expect("the ID gives a name"))
}

/// Deletes an object, and takes every finalizer off it.
pub fn force_delete(client: &Client, object: &Value) {
    client.delete(object);
    let patch = json!({"metadata": {"finalizers": null}});
    if let Err(error) = client.attempt(crate::Verb::Merge(patch), object) {
        assert_eq!(error.code, 404, "{error}");
    }
}

/// The hardware versions of a guest's entries, in order.
pub fn entries(guest: &Value) -> Vec<&str> {
    sorted(guest.items("/status/hardwareVersions"), "/hardwareVersion")
}

/// The names of a guest's owners, in order.
pub fn owners(guest: &Value) -> Vec<&str> {
    sorted(guest.owners(), "/name")
}

fn sorted<'a>(items: &'a [Value], pointer: &str) -> Vec<&'a str> {
    let mut texts: Vec<_> = items.iter().map(|item| item.text(pointer)).collect();
    texts.sort_unstable();
    texts
}

/// Waits until there are just these guests, each with an entry and a reference for just these
/// space-separated hardware versions.
#[track_caller]
pub fn wait_for_guests(client: &Client, expected: &[(&str, &str)]) {
    let expected: BTreeMap<_, _> = expected
        .iter()
        .map(|&(name, all)| (name.to_owned(), [all, all].map(String::from)))
        .collect();
    let state = |g: &Value| (g.name().to_owned(), [entries(g).join(" "), owners(g).join(" ")]);
    let guests = || client.list(GUEST, "").iter().map(state).collect::<BTreeMap<_, _>>();
    eventually_eq("each guest's entries and owners", expected, guests);
}

/// Writes what VM Operator's config-options controller writes, in its order.
pub struct Upstream<'a>(pub &'a Client);

impl Upstream<'_> {
    /// Creates a version with VM Operator's finalizer, and reconciles it.
    pub fn version(&self, name: &str, ids: &[&str]) -> Value {
        let version = version(self.0, name, &[], &[api::UPSTREAM_FINALIZER]);
        for id in ids {
            self.create_guest(id);
            self.add_entry(id, name);
        }
        self.ready(&version, "True", "True");
        self.list(&version, ids)
    }

    /// A guest comes before its status.
    pub fn create_guest(&self, id: &str) -> Value {
        let guest = guest(id).with(json!({"spec": {"id": id}}));
        self.0.find(&guest).unwrap_or_else(|| self.0.create(&guest))
    }

    pub fn add_entry(&self, id: &str, version: &str) {
        crate::eventually("the entry to be added", || {
            let guest = self.0.get(&guest(id));
            let mut entries = guest.items("/status/hardwareVersions").to_vec();
            entries.push(json!({"hardwareVersion": version, "supportedMaxCPUs": 1}));
            let guest =
                guest.with(json!({"status": {"fullName": id, "hardwareVersions": entries}}));
            let result = self.0.raw("PUT", &(self.0.path(&guest) + "/status"), Some(&guest));
            result.inspect_err(|error| assert_eq!(error.code, 409, "{error}")).is_ok()
        });
    }

    /// The conditions come before the rest of the status.
    pub fn ready(&self, version: &Value, status: &str, reason: &str) {
        let ready = json!({
            "type": "Ready", "status": status, "reason": reason, "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        self.0.status(version, json!({"conditions": [ready]}));
    }

    pub fn list(&self, version: &Value, ids: &[&str]) -> Value {
        let generation = &version["metadata"]["generation"];
        self.0.status(version, json!({"guestOSIdentifiers": ids, "observedGeneration": generation}))
    }
}
