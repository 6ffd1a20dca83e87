//! The wording of why an object has its outcome in `impact` and `tree`.

use api_types::OwnerRef;
use ownership::{
    builtin::Builtin,
    graph::{Graph, Id},
    impact::{Cause, Circumstance, Entry},
    operators::Blocker,
};

use super::{node_fault, refusal};

/// A clause about the entry's object.
pub fn cause(graph: &Graph, entry: &Entry) -> String {
    match &entry.cause {
        Cause::Named => "the delete names it".into(),
        Cause::Owner(id) => format!("its owner {} is deleted", graph.node(*id)),
        Cause::Container(id) => {
            let node = graph.node(*id);
            match Builtin::of(node.resource()) {
                Some(Builtin::Namespace) => format!("its namespace {} is deleted", node.name()),
                Some(Builtin::Crd) => format!("its CRD {} is deleted", node.name()),
                Some(Builtin::Claim) if Builtin::Volume.is(graph.node(entry.id).resource()) => {
                    format!("its claim {} is deleted, and its reclaim policy is Delete", node.key())
                }
                Some(_) => format!("Kubernetes deletes it with {node}"),
                None => format!("the controller of {node} deletes it"),
            }
        }
        Cause::Other(other) => circumstance(graph, other),
    }
}

/// A clause that says why an object's controller cannot go on.
pub(super) fn blocker(graph: &Graph, it: &Blocker) -> String {
    match it {
        Blocker::Paused(id, None) => format!("{} is paused", graph.node(*id)),
        Blocker::Paused(id, Some(key)) => {
            format!("{} is paused by the annotation {key}", graph.node(*id))
        }
        Blocker::Detached(id) => {
            format!(
                "{} has the annotation baremetalhost.metal3.io/detached, so nothing deprovisions it",
                graph.node(*id)
            )
        }
        Blocker::Missing(kind, name) => {
            format!("its controller needs the {kind} {name}, which is gone")
        }
        Blocker::Unconfirmed(id) => {
            format!("Argo CD waits for a person to confirm the deletion of {}", graph.node(*id))
        }
        Blocker::NamespaceTerminating => {
            "cleaning it takes a new PreprovisioningImage, which its terminating namespace refuses"
                .into()
        }
        Blocker::NoController(name) => format!("no controller takes the finalizer {name} off"),
    }
}

fn circumstance(graph: &Graph, it: &Circumstance) -> String {
    use Circumstance::*;
    let (node, inner) = (|id: &_| graph.node(*id), |it| circumstance(graph, it));
    match it {
        TerminatingAlready => "it is terminating already".into(),
        OwnersMissing => "the garbage collector finds none of its owners".into(),
        Refused(refused) => refusal(refused),
        AfterPods(namespace) => format!("it is deleted too, but only once the pods of the namespace {} are gone", node(namespace).name()),
        After(other) => format!("it is deleted too, once nothing holds up {}", node(other)),
        OwnedBy { owner: OwnerRef { kind, name, .. }, is_stuck: false } => format!("owned by {kind}/{name}"),
        OwnedBy { owner: OwnerRef { kind, name, .. }, is_stuck: true } => {
            format!("owned by {kind}/{name}, which is stuck; it is deleted once that is gone")
        }
        OrphanedBy(owner) => format!("orphaned by {}", node(owner)),
        ReleasedBy(owner) => format!("the controller of {} sets it free", node(owner)),
        RetainedBy(set) => format!("{} does not delete its claims", node(set)),
        Blocked(it) => blocker(graph, it),
        Awaits(other) => format!("its controller waits for {}, which stays", node(other)),
        NoOwner => "it has no owner".into(),
        Unresolvable(OwnerRef { api_version, kind, .. }) => format!("the collector cannot follow its reference to {api_version} {kind}"),
        TypeNotCollected => "the garbage collector does not work on its type".into(),
        NothingDeletes => "nothing deletes it".into(),
        NodeDown(name, fault) => format!("its node {name} {}", node_fault(*fault)),
        ApiDown(group) => format!("the API group {group} does not answer discovery"),
        WaitsFor { next, last, root } if next == last => format!("it waits for {}: {}", node(next), inner(root)),
        WaitsFor { next, last, root } => format!("it waits for {}, and that for {}: {}", node(next), node(last), inner(root)),
        WaitsInCycle(next) => format!("it waits for {}, in a cycle of objects that wait for each other", node(next)),
        BlockedBy(other, why) => format!("its dependent {} blocks it: {}", node(other), inner(why)),
        NamedByPod(pod) => format!("{} stays, and names it", node(pod)),
        BoundTo(claim) => format!("{} stays, and is bound to it", node(claim)),
        StillHolds(other, why) => format!("it still holds {}: {}", node(other), inner(why)),
        DependsOn(other, why) => format!("it depends on {}: {}", node(other), inner(why)),
        OwnerUnread(OwnerRef { kind, name, .. }) => format!("its owner {kind}/{name} could not be read"),
        MayBeInUse(name) => format!("the finalizer {name} holds it if it is in use, which was not checked"),
        MayBeReleasedBy(owner) => format!("the policy of {} keeps it, unless the controller's flags override that policy", node(owner)),
        RaceToCleanUp(object, needed) => format!("a race decides whether the clean-up of {} is done before {} is gone, which it needs", node(object), node(needed)),
        RaceToWait => "it is deleted either way, but a race in a foreground or orphan deletion decides whether it has to wait for a finalizer".into(),
        RaceToHang => "it may hang: a race in a foreground deletion decides whether it waits for an object that never goes".into(),
        RaceToReach => "a race decides whether the garbage collector reaches it while its owner is in foreground deletion, which then hangs or is cut short".into(),
        RaceToDropSlice(service) => format!("Kubernetes deletes it if a finalizer keeps {} for a moment after it is orphaned", node(service)),
        Race => "a race decides whether something that its deletion needs goes first".into(),
        RaceToOrphan(owner) => format!("a race decides whether {} orphans it or the garbage collector deletes it", node(owner)),
    }
}

/// A clause about an object that the controller of `maker` makes again.
pub fn comeback(graph: &Graph, object: Id, maker: Id) -> String {
    let (object, maker) = (graph.node(object), graph.node(maker));
    let is_generated = object.references().any(|it| it.uid == maker.uid());
    let content = match Builtin::of(object.resource()) {
        Some(Builtin::Claim) => ", without its data",
        Some(Builtin::Secret) if is_generated => ", and a generated password or key will differ",
        _ => "",
    };
    match Builtin::of(maker.resource()) {
        Some(Builtin::Namespace) => "Kubernetes makes it again in every namespace".into(),
        None if is_generated && !maker.resource().is_built_in() => {
            format!("{maker} likely makes it again{content}")
        }
        _ => format!("{maker} makes it again{content}"),
    }
}
