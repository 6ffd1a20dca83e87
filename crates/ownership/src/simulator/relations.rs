//! What no run changes: who names whom, what contains what, and each object's state at the start.

use std::cell::OnceCell;

use foldhash::HashMap;

use super::{
    AdmissionCheck, EdgeState, Life, State, admission, companions,
    operators::Teardowns,
    servers::{self, Api, Servers},
    sparse::Sparse,
};
use crate::{
    ClusterState,
    builtin::Builtin,
    catalog::Type,
    finalizers,
    graph::{Id, Node},
    resolve::Reach,
};

/// One reference of one object.
pub(crate) struct Edge {
    pub dependent: Id,
    /// The object with the reference's UID. The collector's graph goes by that alone, so even a
    /// reference that does not lead there can block that object, and is removed when it orphans.
    pub by_uid: Option<Id>,
    pub reach: Reach,
    blocks: bool,
}

impl Edge {
    pub(super) fn initial_state(&self) -> EdgeState {
        if self.blocks { EdgeState::Blocking } else { EdgeState::Plain }
    }
}

struct TypeInfo<'a> {
    /// `None` if the type is not served.
    served: Option<&'a Type>,
    builtin: Option<Builtin>,
    is_collected: bool,
    crd: Option<Id>,
}

/// Lists of numbers, one for each object, in two allocations.
struct Lists {
    starts: Vec<u32>,
    values: Vec<u32>,
}

impl Lists {
    fn new<I: Iterator<Item = (Id, u32)>>(objects: usize, pairs: impl Fn() -> I) -> Self {
        let mut starts = vec![0; objects + 2];
        pairs().for_each(|(id, _)| starts[id as usize + 2] += 1);
        (2..starts.len()).for_each(|place| starts[place] += starts[place - 1]);
        let mut values = vec![0; starts[objects + 1] as usize];
        pairs().for_each(|(id, value)| {
            let next = &mut starts[id as usize + 1];
            values[*next as usize] = value;
            *next += 1;
        });
        Self { starts, values }
    }

    fn of(&self, id: Id) -> &[u32] {
        &self.values[self.starts[id as usize] as usize..self.starts[id as usize + 1] as usize]
    }
}

pub(crate) struct Relations<'a> {
    pub cluster: &'a ClusterState,
    /// In the order of [`Node::edges`].
    pub edges: Vec<Edge>,
    pub checks: Vec<AdmissionCheck<'a>>,
    /// The places of the checks that can apply to each of the graph's types.
    checks_by_type: Vec<Vec<usize>>,
    /// Those that can apply in each of the graph's namespaces, once that has been asked.
    checks_by_namespace: Vec<OnceCell<Vec<usize>>>,
    pub(super) apis: Vec<Api<'a>>,
    /// The objects with whose removal a refused request may pass.
    pub(super) lifts_refusals: Sparse<()>,
    /// The objects that a webhook, an API or a teardown cannot do without.
    needed: Sparse<()>,
    pub(super) teardowns: Teardowns,
    /// Kept only once a world has started again, as most deletes are played once.
    states: OnceCell<Vec<State>>,
    /// The objects that are terminating, or have a reference that is not solid.
    pub(super) unfinished: Vec<Id>,
    pub(super) companions: Sparse<Vec<Id>>,
    pub(super) principals: OnceCell<HashMap<Id, Id>>,
    /// The pods whose nodes are gone or not ready.
    pub(super) stranded: OnceCell<Sparse<()>>,
    /// The volumes that are deleted once their claims are gone.
    pub(super) reclaimed: Sparse<()>,
    /// Each object's [`Node::resource_id`] and [`Node::namespace_id`], which the graph is slower to give.
    places: Vec<(u32, u32)>,
    types: Vec<TypeInfo<'a>>,
    /// The Namespace of each of the graph's namespaces.
    namespaces: Vec<Option<Id>>,
    /// The edges that have each object's UID.
    dependents: Lists,
    /// What Kubernetes' own finalizer on each object waits for.
    users: Lists,
    /// The claims of each pod, and whether it needs each only while it runs.
    claims: Sparse<Vec<(Id, bool)>>,
    /// The volume of each claim.
    volumes: Sparse<Id>,
}

impl<'a> Relations<'a> {
    pub(crate) fn new(cluster: &'a ClusterState) -> Self {
        let ClusterState { graph, catalog, .. } = cluster;
        // One object that several types serve plays under one of them.
        let copies = graph.copies(catalog);
        let containers = |builtin: Builtin| {
            let nodes = graph.of_types(|resource| builtin.is(resource));
            nodes.map(|node| (node.name(), node.id)).collect::<HashMap<_, _>>()
        };
        let (namespaces, crds) = (containers(Builtin::Namespace), containers(Builtin::Crd));
        let types = graph.resources().map(|resource| TypeInfo {
            served: catalog.type_of(resource),
            builtin: Builtin::of(resource),
            is_collected: catalog.type_of(resource).is_some_and(|ty| ty.is_collected()),
            crd: crds.get(&*resource.to_string()).copied(),
        });
        let empty = || Lists { starts: Vec::new(), values: Vec::new() };
        let mut servers = Servers::new(cluster);
        let (checks, apis) =
            (admission::checks(cluster, &mut servers), servers::apis(cluster, &mut servers));
        let (teardowns, claims) = (Teardowns::new(cluster), claims(cluster));
        let of_type = |resource| {
            checks
                .iter()
                .filter(move |it| it.may_apply(cluster, resource))
                .map(|it| it.place)
                .collect()
        };
        let checks_by_type: Vec<Vec<_>> = graph.resources().map(|it| of_type(&**it)).collect();
        let servers =
            checks_by_type.iter().flatten().filter_map(|place| checks[*place].server.as_ref());
        let servers = servers.chain(apis.iter().map(|it| &it.server));
        let volumes = volumes(cluster);
        let is_reclaimed = |id: &Id| {
            let found = cluster.details.volumes.get(graph.node(*id).name());
            found.is_some_and(|volume| volume.goes_with_its_claim())
        };
        let mut relations = Self {
            reclaimed: volumes.iter().map(|(_, it)| *it).filter(is_reclaimed).collect(),
            places: graph.nodes().map(|it| (it.resource_id(), it.namespace_id())).collect(),
            needed: servers.flat_map(|it| it.objects()).chain(teardowns.needed()).collect(),
            lifts_refusals: checks
                .iter()
                .flat_map(|it| it.rests_on.iter().copied())
                .chain(apis.iter().map(|it| it.api))
                .collect(),
            checks_by_type,
            checks_by_namespace: graph.namespaces().map(|_| OnceCell::new()).collect(),
            apis,
            teardowns,
            cluster,
            edges: edges(cluster),
            checks,
            states: OnceCell::new(),
            unfinished: Vec::new(),
            companions: companions::of(
                cluster,
                &claims.iter().flat_map(|(_, it)| it).map(|(claim, _)| *claim).collect(),
            ),
            principals: OnceCell::new(),
            stranded: OnceCell::new(),
            types: types.collect(),
            namespaces: graph.namespaces().map(|name| namespaces.get(name).copied()).collect(),
            dependents: empty(),
            users: empty(),
            claims,
            volumes,
        };
        let originals = || graph.nodes().map(|node| node.id).filter(|id| !copies.contains(id));
        relations.dependents = Lists::new(graph.len(), || {
            let edges = originals().flat_map(|id| relations.node(id).edges());
            edges.filter_map(|edge| Some((relations.edges[edge].by_uid?, edge as u32)))
        });
        relations.users = Lists::new(graph.len(), || {
            originals().flat_map(|id| relations.used_by(id).map(move |used| (used, id)))
        });
        relations.unfinished = originals().filter(|id| relations.is_unfinished(*id)).collect();
        relations
    }

    pub(super) fn initial_states(&self) -> Vec<State> {
        let anew = || self.cluster.graph.nodes().map(|node| self.initial_state(node)).collect();
        self.states.get().cloned().unwrap_or_else(anew)
    }

    /// Each object's state at the start, kept so that further runs need not work it out again.
    pub(super) fn kept_states(&self) -> &[State] {
        self.states.get_or_init(|| self.initial_states())
    }

    fn initial_state(&self, node: Node<'_>) -> State {
        let has = |wanted| node.finalizers().iter().any(|name| name == wanted);
        let (id, details) = (node.id, &self.cluster.details);
        let is_terminating = node.deleted_at().is_some();
        let known =
            || self.dependents(id).filter(|edge| self.is_collected(self.edges[*edge].dependent));
        let is_pod = |id: &&Id| self.builtin(**id) == Some(Builtin::Pod);
        State {
            life: if is_terminating { Life::Terminating } else { Life::Alive },
            orphan: has(api_types::ORPHAN),
            foreground: has(api_types::FOREGROUND),
            foreign: self.cluster.foreign_finalizers(node).next().is_some(),
            protected: match self.builtin(id) {
                Some(Builtin::Namespace) => {
                    details.namespaces.get(node.name()).is_none_or(|found| {
                        found.finalizers.iter().any(|name| name == finalizers::NAMESPACE)
                    })
                }
                Some(Builtin::Crd) => has(finalizers::CRD_CLEANUP),
                Some(Builtin::Claim) => has(finalizers::CLAIM_PROTECTION),
                Some(Builtin::Volume) => {
                    has(finalizers::VOLUME_PROTECTION)
                        && details.volumes.get(node.name()).is_none_or(|volume| volume.is_bound)
                }
                _ => false,
            },
            may_be_in_use: node.finalizers().iter().any(|it| finalizers::waits_while_in_use(it)),
            running: is_pod(&&id) && details.pods.get(node.uid()).is_some_and(|pod| pod.is_running),
            deletes_dependents: is_terminating && has(api_types::FOREGROUND),
            users: self.users(id).len() as u32,
            pods: self.users(id).iter().filter(is_pod).count() as u32,
            awaited: self.teardown(id).map_or(0, |it| it.waits_for.len() as u32),
            dependents: known().count() as u32,
            blockers: known().filter(|edge| self.edges[*edge].blocks).count() as u32,
            ..State::default()
        }
    }

    fn is_unfinished(&self, id: Id) -> bool {
        self.node(id).deleted_at().is_some()
            || self.node(id).edges().any(|edge| self.edges[edge].reach == Reach::Nothing)
    }

    pub(crate) fn node(&self, id: Id) -> Node<'a> {
        self.cluster.graph.node(id)
    }

    /// The admission checks that can apply to the object's type.
    pub(crate) fn checks_for(&self, id: Id) -> impl Iterator<Item = &AdmissionCheck<'a>> {
        self.checks_by_type[self.places[id as usize].0 as usize]
            .iter()
            .map(|place| &self.checks[*place])
    }

    /// Those of [`Relations::checks_for`] that can also apply in the object's namespace.
    pub(super) fn checks_at(&self, id: Id) -> impl Iterator<Item = &AdmissionCheck<'a>> {
        let (node, (resource, namespace)) = (self.node(id), self.places[id as usize]);
        let of_type = &self.checks_by_type[resource as usize][..];
        let in_namespace = || {
            let labels = self.cluster.details.namespaces.get(node.namespace()).map(|it| &it.labels);
            self.checks.iter().filter(|it| it.may_apply_in(labels)).map(|it| it.place).collect()
        };
        let is_narrowed = !of_type.is_empty() && node.resource().namespaced;
        let here = match is_narrowed {
            true => self.checks_by_namespace[namespace as usize].get_or_init(in_namespace),
            false => of_type,
        };
        let (few, many) =
            if here.len() < of_type.len() { (here, of_type) } else { (of_type, here) };
        let both = few.iter().filter(move |it| !is_narrowed || many.binary_search(it).is_ok());
        both.map(|place| &self.checks[*place])
    }

    pub(super) fn served_type(&self, id: Id) -> Option<&'a Type> {
        self.type_info(id).served
    }

    pub(super) fn is_needed(&self, id: Id) -> bool {
        self.needed.has(id)
    }

    fn type_info(&self, id: Id) -> &TypeInfo<'a> {
        &self.types[self.places[id as usize].0 as usize]
    }

    pub(crate) fn builtin(&self, id: Id) -> Option<Builtin> {
        self.type_info(id).builtin
    }

    /// Whether the garbage collector knows the object.
    pub(crate) fn is_collected(&self, id: Id) -> bool {
        self.type_info(id).is_collected
    }

    pub(crate) fn namespace(&self, id: Id) -> Option<Id> {
        self.namespaces[self.places[id as usize].1 as usize]
    }

    pub(crate) fn crd(&self, id: Id) -> Option<Id> {
        self.type_info(id).crd
    }

    /// The volume that a claim is bound to.
    pub(crate) fn volume(&self, claim: Id) -> Option<Id> {
        self.volumes.get(claim).copied()
    }

    /// The claims of a pod, and whether it needs each only while it runs.
    pub(super) fn claims(&self, pod: Id) -> &[(Id, bool)] {
        self.claims.list(pod)
    }

    /// The references that have this object's UID, as places in [`Relations::edges`].
    pub(crate) fn dependents(&self, id: Id) -> impl Iterator<Item = usize> {
        self.dependents.of(id).iter().map(|edge| *edge as usize)
    }

    /// A Namespace's content, a CRD's objects, a claim's pods, or a volume's claim.
    pub(crate) fn users(&self, id: Id) -> &[Id] {
        self.users.of(id)
    }

    /// The objects of whose [`Relations::users`] this is one.
    fn used_by(&self, id: Id) -> impl Iterator<Item = Id> {
        let (claims, volume) = match self.builtin(id) {
            Some(Builtin::Pod) => (self.claims(id), None),
            Some(Builtin::Claim) => (&[][..], self.volume(id)),
            _ => (&[][..], None),
        };
        let claims = claims.iter().map(|(claim, _)| *claim);
        [self.namespace(id), self.crd(id), volume].into_iter().flatten().chain(claims)
    }

    /// The reference behind an edge.
    pub(crate) fn reference(&self, edge: usize) -> &'a api_types::OwnerRef {
        self.node(self.edges[edge].dependent).reference_at(edge)
    }
}

fn edges(ClusterState { graph, catalog, .. }: &ClusterState) -> Vec<Edge> {
    let mut edges = Vec::with_capacity(graph.edge_count());
    graph.resolve_all(catalog, |dependent, reference, by_uid, reach| {
        edges.push(Edge { dependent, by_uid, reach, blocks: reference.blocks() });
    });
    edges
}

/// A pod holds its claims from the moment it is scheduled, and even once it has finished.
fn claims(cluster: &ClusterState) -> Sparse<Vec<(Id, bool)>> {
    let mut claims = Sparse::<Vec<_>>::default();
    for (uid, pod) in cluster.details.pods.iter().filter(|(_, pod)| !pod.node.is_empty()) {
        let has_claims = !pod.claims.is_empty() || !pod.ephemeral_claims.is_empty();
        let Some(node) = has_claims.then(|| cluster.find(uid)).flatten() else { continue };
        let ephemeral = pod.ephemeral_claims.iter();
        let names =
            pod.claims.iter().map(|name| (name, false)).chain(ephemeral.map(|name| (name, true)));
        for (name, is_ephemeral) in names {
            let claim = cluster.graph.named(Builtin::Claim.resource(), node.namespace(), name);
            claims.entry(node.id).extend(claim.map(|claim| (claim.id, is_ephemeral)));
        }
    }
    claims
}

fn volumes(cluster: &ClusterState) -> Sparse<Id> {
    let ClusterState { graph, details, .. } = cluster;
    let volume = |name: &str| graph.named(Builtin::Volume.resource(), "", name);
    let mut pairs = Vec::new();
    for (uid, claim) in &details.claims {
        let is_free = details.volumes.get(&claim.volume_name).is_some_and(|volume| {
            volume.claim_ref.as_ref().is_none_or(|to| ["", uid].contains(&&*to.uid))
        });
        let pair = cluster.find(uid).zip(volume(&claim.volume_name)).filter(|_| is_free);
        pairs.extend(pair.map(|(claim, volume)| (claim.id, volume.id)));
    }
    for (name, found) in details.volumes.iter().filter(|(_, volume)| volume.is_bound) {
        let claim = found.claim_ref.as_ref().and_then(|to| {
            let claim = graph.named(Builtin::Claim.resource(), &to.namespace, &to.name);
            claim.filter(|claim| ["", claim.uid()].contains(&&*to.uid))
        });
        pairs.extend(claim.zip(volume(name)).map(|(claim, volume)| (claim.id, volume.id)));
    }
    let mut volumes = Sparse::default();
    pairs.into_iter().for_each(|(claim, volume)| *volumes.entry(claim) = volume);
    volumes
}
