//! The objects on which the migrator and the command line are measured.

use std::time::Duration;

use harness::migrator::{NAME, owned};
use harness::{Binary, Crd, Kind, Object, Plane, json};

pub const OBJECTS: usize = 100_000;
pub const PER_OWNER: usize = 100;
pub const CRDS: usize = 500;
pub const NAMESPACE: &str = "bench";

pub fn admin(plane: &Plane) -> Binary {
    Binary::new(NAME).kubeconfig(plane.kubeconfig())
}

/// Another project's program, if it is on `PATH`.
pub fn peer(plane: &Plane, name: &str) -> Option<Binary> {
    let Some(path) = harness::assets::on_path(name) else {
        eprintln!("  NOT MEASURED: {name} is not on PATH");
        return None;
    };
    Some(Binary::at(path).kubeconfig(plane.kubeconfig()).home(plane.folder()))
}

pub fn plane() -> Plane {
    Plane::builder().no_audit().start()
}

pub fn owner(number: usize) -> String {
    format!("owner-{number:06}")
}

/// Owners, each with the same number of dependents.
#[derive(Clone, Copy)]
pub struct Families {
    pub namespace: &'static str,
    pub owner: Kind<'static>,
    pub dependent: Kind<'static>,
    pub dependents: usize,
    pub per_owner: usize,
}

impl Families {
    /// All are ConfigMaps.
    pub fn of(dependents: usize) -> Self {
        let (owner, dependent) = (Kind::CONFIG_MAP, Kind::CONFIG_MAP);
        Self { namespace: NAMESPACE, owner, dependent, dependents, per_owner: PER_OWNER }
    }

    pub fn owners(self) -> usize {
        self.dependents / self.per_owner
    }

    pub fn dependents_of(self, number: usize) -> impl Iterator<Item = String> {
        (0..self.per_owner).map(move |child| format!("{}-child-{child:03}", owner(number)))
    }

    pub fn create(self, plane: &Plane) {
        plane.create(&Kind::NAMESPACE.named("", self.namespace));
        let first = plane.create(&self.owner.named(self.namespace, &owner(0)));
        let content = json!({"metadata": {"labels": {"app": "bench"}}, "data": {"key": "value"}});
        let dependent = |name: String| {
            let object = self.dependent.named(self.namespace, &name).with(content.clone());
            owned(object, &[first.reference()])
        };
        let mut family = plane.create_all(self.dependents_of(0).map(dependent));
        family.push(first);
        plane.replicate(&family, &owner(0), (1..self.owners()).map(owner));
    }
}

/// CRDs with no objects, ten to a group.
pub fn install_crds(plane: &Plane, count: usize) {
    let crd = |n| {
        Crd::new(&format!("g{}.example.com", n / 10), &format!("Kind{n}"), &format!("kind{n}s"))
    };
    plane.install(&(0..count).map(crd).collect::<Vec<_>>());
    // The API server sets a CRD's storage up at the first request for it.
    admin(plane).exec(&["check"]).expect(0);
    std::thread::sleep(Duration::from_secs(5));
}

/// How many pages of this type's lists the API server has sent so far.
pub fn pages(plane: &Plane, resource: &str) -> f64 {
    let text = plane.tool("kubectl").exec(&["get", "--raw", "/metrics"]).expect(0).stdout;
    let labels = [("verb", "LIST"), ("resource", resource), ("scope", "cluster")];
    harness::Metrics(text).get("apiserver_request_total", &labels).unwrap_or(0.0)
}
