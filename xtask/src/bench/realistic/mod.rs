//! A realistic cluster: many small namespaces with large pods, operators with their finalizers,
//! rights and webhooks, the inventories of Flux and Argo CD, and Cluster API's clusters on servers.
//!
//! `platform`, `tenants` and `fleet` make its objects. `dumps` and `live` measure the commands on it.

pub mod dumps;
mod files;
mod fleet;
pub mod live;
mod platform;
mod tenants;

use harness::Value;

/// The objects of one tenant, with its share of the fleet.
const OBJECTS_PER_TENANT: usize = 56;
const TENANTS_PER_CLUSTER: usize = 10;

/// Stores objects, and gives them back in their order, with UIDs.
type Create<'a> = &'a mut dyn FnMut(Vec<Value>) -> Vec<Value>;

type Make = Box<dyn Fn(&str, Create<'_>)>;

/// Objects that the cluster has once for each of several names.
struct Part {
    make: Make,
    names: Vec<String>,
}

#[derive(Clone, Copy)]
struct Cluster {
    tenants: usize,
    /// Whether every Database is terminating, and held by its operator's finalizer.
    is_stuck: bool,
}

impl Cluster {
    /// A healthy cluster of about this many objects.
    fn of(objects: usize) -> Self {
        Self { tenants: objects.div_ceil(OBJECTS_PER_TENANT).max(2), is_stuck: false }
    }

    /// Everything but the CRDs. The webhooks come last, as they refuse all that they match.
    fn parts(self) -> Vec<Part> {
        let names = |stem, count| Vec::from_iter((0..count).map(|it| format!("{stem}-{it}")));
        let part = |names, make: Make| Part { make, names };
        let (flux, argo) = (names("flux", self.tenants / 2), names("argo", self.tenants / 2));
        let listed = flux.clone();
        let tenant = |gitops| -> Make {
            Box::new(move |name, create| tenants::create(name, gitops, self.is_stuck, create))
        };
        vec![
            part(names("once", 1), Box::new(move |_, create| platform::create(&listed, create))),
            part(flux, tenant(tenants::GitOps::Flux)),
            part(argo, tenant(tenants::GitOps::ArgoCd)),
            part(
                names("edge", self.tenants.div_ceil(TENANTS_PER_CLUSTER)),
                Box::new(fleet::create),
            ),
            part(names("once", 1), Box::new(|_, create| _ = create(platform::webhooks()))),
        ]
    }
}
