//! What `clusterctl move` takes along.
//!
//! It sees Secrets, ConfigMaps and the types whose CRD has its label. Of those it picks the roots,
//! such as Clusters, with all that they own. It then moves an object only once every owner of it
//! has moved, and says nothing of the rest.

mod blocks;
mod causes;
mod spec;

use std::collections::{HashMap, HashSet};

use api_types::{Name, Pairs, Resource};
pub use causes::{LeftBehind, Obstacle};
pub use spec::{Spec, is_host, pool_prefix, reads_spec};

use crate::{builtin::Builtin, findings::Finding, snapshot::Seen};

/// clusterctl sees the objects of a CRD only if it has this label.
pub const LABEL: &str = "clusterctl.cluster.x-k8s.io";
/// On an object or its CRD: it is picked, whoever owns it.
pub const MOVE: &str = "clusterctl.cluster.x-k8s.io/move";
/// On an object or its CRD: it is picked, and so is all that it owns.
pub const MOVE_HIERARCHY: &str = "clusterctl.cluster.x-k8s.io/move-hierarchy";
/// clusterctl puts this annotation on an object that it has copied, just before it deletes it.
pub const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
/// On an object: clusterctl pauses the Clusters, and then waits until this annotation is gone.
pub const BLOCK_MOVE: &str = "clusterctl.cluster.x-k8s.io/block-move";
/// The annotation that pauses an object of Cluster API.
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
/// On a released host: CAPM3 keeps it for the MachineDeployment or control plane that this names.
pub const NODE_REUSE: &str = "infrastructure.cluster.x-k8s.io/node-reuse";
pub const METAL3: &str = "metal3.io";
pub const GROUP: &str = "cluster.x-k8s.io";
const ADDONS: &str = "addons.cluster.x-k8s.io";
const CONTROL_PLANES: &str = "controlplane.cluster.x-k8s.io";

/// The bare-metal operator finds a host's object of each of these kinds by the host's name.
const NAMED_AFTER_HOST: [&str; 5] = [
    "DataImage",
    "HardwareData",
    "HostFirmwareComponents",
    "HostFirmwareSettings",
    "HostUpdatePolicy",
];

/// A Cluster's Secrets are called CLUSTER-PURPOSE. clusterctl splits a name at its last dash, so it
/// does not know the last of these.
const PURPOSES: [&str; 6] = ["kubeconfig", "ca", "etcd", "sa", "proxy", "apiserver-etcd-client"];

/// What clusterctl makes of an object, before it looks at its owners.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Treatment {
    Unseen,
    /// It is picked if a root owns it.
    Seen,
    Picked,
    Root,
}

impl Treatment {
    /// Of a type's objects. `crd` has the labels of its CRD, if it has one.
    pub fn of_type(resource: &Resource, crd: Option<&Pairs>) -> Self {
        let roots = [(GROUP, "Cluster"), (GROUP, "ClusterClass"), (ADDONS, "ClusterResourceSet")];
        match crd {
            Some(labels) if !labels.contains(LABEL) => Self::Unseen,
            Some(_) if roots.contains(&(&resource.group, &resource.kind)) => Self::Root,
            Some(labels) => Self::Seen.with_labels(labels),
            None if matches!((&*resource.group, &*resource.kind), ("", "Secret" | "ConfigMap")) => {
                Self::Seen
            }
            None => Self::Unseen,
        }
    }

    /// Of one object of a type that is treated so.
    #[must_use]
    pub fn with_labels(self, labels: &Pairs) -> Self {
        match self {
            Self::Unseen => self,
            _ if labels.contains(MOVE_HIERARCHY) => Self::Root,
            _ if labels.contains(MOVE) => self.max(Self::Picked),
            _ => self,
        }
    }
}

/// An object of the namespace, or one that they depend on.
#[derive(Debug, Clone)]
pub struct Object {
    /// With its labels, and the annotations that can stop a move.
    pub seen: Seen,
    pub spec: Spec,
    pub treatment: Treatment,
    /// It could not be read, and is taken to move.
    is_assumed: bool,
}

impl Object {
    pub fn new(seen: Seen, spec: Spec, of_type: Treatment) -> Self {
        Self { treatment: of_type.with_labels(&seen.meta.labels), seen, spec, is_assumed: false }
    }

    /// An owner or a consumer that could not be read. Nothing is said to stay on its account.
    pub fn assumed(seen: Seen) -> Self {
        Self { is_assumed: true, ..Self::new(seen, Spec::default(), Treatment::Root) }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.seen.resource.group == group && self.seen.resource.kind == kind
    }
}

/// Why an object counts as a Cluster's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    /// By a reference, or by a rule of clusterctl's own.
    Owned,
    /// By its label or its name.
    Named,
    /// A host, by its `consumerRef`.
    Consumed,
    /// A host that CAPM3 keeps for reuse, by its `consumerRef` or by its label.
    Reserved,
    /// A Secret, by a host's `spec.bmc`.
    Credentials,
}

/// The objects, by their places.
struct Move<'a> {
    objects: &'a [Object],
    by_uid: HashMap<&'a str, usize>,
    by_name: HashMap<(&'a str, &'a str, Name), usize>,
    /// The MachineDeployments and control planes, by the value of [`NODE_REUSE`] that names each.
    pools: HashMap<Name, usize>,
}

/// What a move of one namespace would do.
pub struct Forecast<'a> {
    /// The objects that would reach the target cluster.
    pub moved: Vec<&'a Object>,
    /// What would stop the move, and then the Clusters' objects that would stay.
    pub findings: Vec<(&'a Seen, Finding)>,
}

pub fn forecast(objects: &[Object]) -> Forecast<'_> {
    let places = || objects.iter().map(|object| &object.seen).zip(0..);
    let by_uid = places().map(|(seen, place)| (&*seen.meta.uid, place)).collect();
    let by_name = places()
        .map(|(it, place)| ((&*it.resource.group, &*it.resource.kind, it.meta.key()), place));
    let pools = places().filter_map(|(Seen { resource, meta }, place)| {
        let value = format!("{}{}", pool_prefix(resource)?, meta.name);
        Some((Name::new(&meta.namespace, &value), place))
    });
    let this = Move { objects, by_uid, by_name: by_name.collect(), pools: pools.collect() };
    let (below_roots, picked, moved) = this.selection();
    let members = this.members(&moved);
    // The hosts of one model share a schema, which the bare-metal operator makes again on the target.
    let is_made_again = |place: &usize| objects[*place].is(METAL3, "FirmwareSchema");
    let stays = |place: &usize| {
        members.contains_key(place) && !moved.contains(place) && !is_made_again(place)
    };
    let explain = |place: usize| (&objects[place].seen, this.explain(place, &moved, &members));
    let left_behind = (0..objects.len()).filter(stays).map(explain);
    let arrives = |place: &usize| moved.contains(place) && !objects[*place].is_assumed;
    Forecast {
        moved: (0..objects.len()).filter(arrives).map(|place| &objects[place]).collect(),
        findings: this
            .cycles(&below_roots)
            .into_iter()
            .chain(this.blocks(&picked))
            .chain(left_behind)
            .collect(),
    }
}

impl Move<'_> {
    fn named(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Option<usize> {
        self.by_name.get(&(group, kind, Name::new(namespace, name))).copied()
    }

    /// It goes by UID alone. `None` stands for an owner that it does not find.
    fn owners(&self, place: usize) -> impl Iterator<Item = Option<usize>> {
        let references = self.objects[place].seen.meta.owner_references.iter();
        let owners = references.map(|reference| self.by_uid.get(&*reference.uid).copied());
        owners.chain(self.soft_owner(place).map(Some))
    }

    /// The owner that clusterctl gives an object although no reference names it.
    fn soft_owner(&self, place: usize) -> Option<usize> {
        let object @ Object { seen: Seen { resource, meta }, spec, .. } = &self.objects[place];
        let owner = if Builtin::Secret.is(resource) && meta.owner_references.is_empty() {
            let (cluster, _) =
                meta.name.rsplit_once('-').filter(|(_, it)| PURPOSES.contains(it))?;
            self.named(GROUP, "Cluster", &meta.namespace, cluster)
        } else if object.is(ADDONS, "ClusterResourceSetBinding") {
            self.named(GROUP, "Cluster", &meta.namespace, &spec.cluster)
        } else {
            let class = spec.class.as_ref()?;
            self.named(GROUP, "ClusterClass", class.namespace(), class.name())
        };
        owner.filter(|owner| self.objects[*owner].treatment != Treatment::Unseen)
    }

    /// The object that has a host in use or in reserve, if it is in the host's namespace.
    fn claimant(&self, place: usize) -> Option<(usize, Membership)> {
        let Object { seen: Seen { meta, .. }, spec, .. } = &self.objects[place];
        let Some(consumer) = &spec.consumer else {
            let pool = Name::new(&meta.namespace, meta.labels.get(NODE_REUSE)?);
            return Some((*self.pools.get(&pool)?, Membership::Reserved));
        };
        let found =
            self.named(consumer.group(), &consumer.kind, &spec.consumer_namespace, &consumer.name);
        let is_reserved = consumer.is(GROUP, "Cluster");
        Some((found?, if is_reserved { Membership::Reserved } else { Membership::Consumed }))
    }

    /// The roots with all that they own, all that clusterctl sets out to move, and those of them
    /// whose owners all move.
    fn selection(&self) -> (HashSet<usize>, HashSet<usize>, HashSet<usize>) {
        let with =
            |least| (0..self.objects.len()).filter(move |it| self.objects[*it].treatment >= least);
        let mut dependents = HashMap::<_, Vec<_>>::new();
        for place in with(Treatment::Seen) {
            self.owners(place)
                .flatten()
                .for_each(|owner| dependents.entry(owner).or_default().push(place));
        }
        let below = |place: usize| dependents.get(&place).into_iter().flatten().copied();

        let mut pending: Vec<_> = with(Treatment::Root).collect();
        let mut picked: HashSet<_> = pending.iter().copied().collect();
        while let Some(place) = pending.pop() {
            pending.extend(below(place).filter(|it| picked.insert(*it)));
        }
        let below_roots = picked.clone();
        picked.extend(with(Treatment::Picked));

        let mut awaited: HashMap<_, _> =
            picked.iter().map(|it| (*it, self.owners(*it).count())).collect();
        pending.extend(awaited.iter().filter(|(_, owners)| **owners == 0).map(|(place, _)| place));
        let mut moved = HashSet::new();
        while let Some(place) = pending.pop() {
            moved.insert(place);
            for dependent in below(place) {
                if let Some(owners) = awaited.get_mut(&dependent) {
                    *owners -= 1;
                    pending.extend((*owners == 0).then_some(dependent));
                }
            }
        }
        (below_roots, picked, moved)
    }

    /// The objects of a Cluster or of a host that moves, each with the object that makes it one,
    /// and how.
    fn members(&self, moved: &HashSet<usize>) -> HashMap<usize, (usize, Membership)> {
        let mut next = HashMap::<_, Vec<_>>::new();
        for (place, Object { seen: Seen { resource, meta }, spec, .. }) in
            self.objects.iter().enumerate()
        {
            let here = |group, kind, name| self.named(group, kind, &meta.namespace, name);
            let by_purpose = PURPOSES.iter().filter(|_| Builtin::Secret.is(resource));
            let by_purpose =
                by_purpose.filter_map(|it| meta.name.strip_suffix(it)?.strip_suffix('-'));
            let clusters = meta.labels.get(CLUSTER_NAME).into_iter().chain(by_purpose);
            let is_hosts = resource.group == METAL3 && NAMED_AFTER_HOST.contains(&&*resource.kind);
            let host = is_hosts.then(|| here(METAL3, "BareMetalHost", &meta.name)).flatten();
            let named = clusters.filter_map(|name| here(GROUP, "Cluster", name)).chain(host);
            let above = (self.claimant(place).into_iter())
                .chain(self.owners(place).flatten().map(|it| (it, Membership::Owned)))
                .chain(named.map(|it| (it, Membership::Named)));
            above.for_each(|(above, how)| next.entry(above).or_default().push((place, how)));
            let secret = here("", "Secret", &spec.credentials);
            next.entry(place).or_default().extend(secret.map(|it| (it, Membership::Credentials)));
        }
        let is_start = |place: &usize| {
            let object = &self.objects[*place];
            object.is(GROUP, "Cluster")
                || object.is_assumed
                    && [GROUP, CONTROL_PLANES].contains(&&*object.seen.resource.group)
                || is_host(&object.seen.resource) && moved.contains(place)
        };
        let mut pending: Vec<_> = (0..self.objects.len()).filter(is_start).collect();
        let mut members: HashMap<_, _> =
            pending.iter().map(|it| (*it, (*it, Membership::Owned))).collect();
        while let Some(above) = pending.pop() {
            for (place, how) in next.remove(&above).unwrap_or_default() {
                let known = members.entry(place).or_insert_with(|| {
                    pending.push(place);
                    (above, how)
                });
                if !matches!(how, Membership::Owned | Membership::Named) {
                    *known = (above, how);
                }
            }
        }
        members
    }
}
