//! Why each object has its outcome, in words.

use std::collections::HashMap;

use super::{
    Cause, Outcome,
    tally::{Tally, keeper},
    waits::trace,
};
use crate::{
    admission::Operation,
    builtin::Builtin,
    collector::Decision,
    graph::Id,
    simulator::{Actor, Hold, Life, Reach, World},
};

pub(super) struct Causes<'a> {
    /// At the end of the plainest run.
    world: &'a World<'a>,
    tally: &'a Tally,
    /// The object at the root of each stall, and of each doubt.
    stalls: HashMap<Id, (Id, Id)>,
    doubts: HashMap<Id, (Id, Id)>,
}

impl<'a> Causes<'a> {
    pub(super) fn new(world: &'a World<'a>, tally: &'a Tally) -> Self {
        let relations = world.relations;
        let mut causes = Self { world, tally, stalls: HashMap::new(), doubts: HashMap::new() };
        let is_stuck = |id: &Id| world.state(*id).life == Life::Terminating;
        let stuck: Vec<_> = world.touched().iter().copied().filter(is_stuck).collect();
        let next = |id| world.holds(id).into_iter().filter_map(Hold::next);
        causes.stalls = trace(&stuck, |id| causes.own_stall(*id).is_some(), next);

        let is_open = |id: &Id| tally.outcome(*id) == Outcome::Unknown && !tally.must_go(*id);
        let open: Vec<_> = tally.affected().filter(is_open).collect();
        let above = |id| {
            let owners = relations.node(id).edges().filter_map(|edge| relations.edges[edge].by_uid);
            owners
                .chain(relations.namespace(id))
                .chain(relations.crd(id))
                .chain(relations.users(id).to_vec())
        };
        causes.doubts = trace(&open, |id| causes.own_doubt(*id).is_some(), above);
        causes
    }

    pub(super) fn of(&self, id: Id) -> Cause {
        let text = match self.tally.outcome(id) {
            Outcome::Deleted => return self.deletion(id),
            Outcome::Kept => self.survival(id),
            Outcome::Leaked => self.leak(id),
            Outcome::Stuck => self.stall(id),
            Outcome::Unknown => self.doubt(id),
        };
        Cause::Text(text.into())
    }

    fn deletion(&self, id: Id) -> Cause {
        let (world, relations) = (self.world, self.world.relations);
        let text = |text: &str| Cause::Text(text.to_owned().into());
        let container = match world.state(id).deleted_by {
            Some(Actor::User) => return Cause::Named,
            _ if world.state(id).is_named => return Cause::Named,
            None => return text("it is terminating already"),
            Some(Actor::NamespaceController) => relations.namespace(id),
            Some(Actor::CrdFinalizer) => relations.crd(id),
            Some(Actor::Provisioner) => relations.users(id).first().copied(),
            Some(Actor::ApiServer | Actor::TokenController) => relations.principal(id),
            Some(Actor::Collector) => None,
        };
        let is_going =
            |owner: &Id| world.state(*owner).is_affected && world.state(*owner).life != Life::Alive;
        let owner = relations
            .node(id)
            .edges()
            .filter_map(|edge| relations.edges[edge].by_uid)
            .find(is_going);
        (container.map(Cause::Container).or(owner.map(Cause::Owner)))
            .unwrap_or_else(|| text("the garbage collector finds none of its owners"))
    }

    fn survival(&self, id: Id) -> String {
        let (world, relations) = (self.world, self.world.relations);
        if world.state(id).is_named
            && let Some((check, _)) = world.refusal(id, Operation::Delete, Actor::User)
        {
            return check.describe(Operation::Delete);
        }
        let is_doomed = |id: &Id| world.state(*id).life == Life::Terminating;
        if let Some(namespace) = relations.namespace(id).filter(is_doomed) {
            return match world.refusal(id, Operation::Delete, Actor::NamespaceController) {
                Some((check, _)) => check.describe(Operation::Delete),
                None => format!(
                    "it is deleted too, but only once the pods of the namespace {} are gone",
                    relations.node(namespace).name()
                ),
            };
        }
        if let Some(edge) = keeper(world, id) {
            let reference = relations.reference(edge);
            let owner = format!("owned by {}/{}", reference.kind, reference.name);
            return match relations.edges[edge].by_uid.filter(is_doomed) {
                Some(_) => format!("{owner}, which is stuck; it is deleted once that is gone"),
                None => owner,
            };
        }
        let by_uid = || relations.node(id).edges().filter_map(|edge| relations.edges[edge].by_uid);
        match (world.decision(id), by_uid().find(|owner| world.state(*owner).has_orphaned)) {
            (Decision::Delete(_), _) => self.leak(id),
            (_, Some(owner)) => format!("orphaned by {}", relations.node(owner)),
            _ => "it has no owner".into(),
        }
    }

    /// Why the collector does not take a living object.
    fn leak(&self, id: Id) -> String {
        let mut holds = Vec::new();
        self.world.collector_holds(id, &mut holds);
        match holds.into_iter().find_map(|hold| self.describe(hold)) {
            Some(text) => text,
            None if !self.world.relations.is_collected(id) => {
                "the garbage collector does not work on its type".into()
            }
            None => "nothing deletes it".into(),
        }
    }

    fn stall(&self, id: Id) -> String {
        let node = |id| self.world.relations.node(id);
        let root = |id| self.own_stall(id).unwrap_or_default();
        match self.stalls.get(&id).copied() {
            Some((next, _)) if next == id => root(id),
            Some((next, last)) if next == last => {
                format!("it waits for {}: {}", node(next), root(last))
            }
            Some((next, last)) => {
                format!("it waits for {}, and that for {}: {}", node(next), node(last), root(last))
            }
            None => match self.world.holds(id).into_iter().find_map(Hold::next) {
                Some(next) => format!(
                    "it waits for {}, in a cycle of objects that wait for each other",
                    node(next)
                ),
                None => "the garbage collector does not work on its type".into(),
            },
        }
    }

    /// What holds a terminating object, unless that is only another terminating object.
    fn own_stall(&self, id: Id) -> Option<String> {
        let (world, relations) = (self.world, self.world.relations);
        world.holds(id).into_iter().find_map(|hold| {
            let Some(next) = hold.next() else { return self.describe(hold) };
            let other = relations.node(next);
            (world.state(next).life == Life::Alive).then(|| match (hold, relations.builtin(id)) {
                (Hold::Dependent(_), _) => {
                    format!("its dependent {other} blocks it: {}", self.leak(next))
                }
                (_, Some(Builtin::Claim)) => format!("{other} stays, and names it"),
                (_, Some(Builtin::Volume)) => format!("{other} stays, and is bound to it"),
                _ => format!("it still holds {other}: {}", self.survival(next)),
            })
        })
    }

    fn describe(&self, hold: Hold<'_>) -> Option<String> {
        Some(match hold {
            Hold::Unresolvable(edge) => {
                let reference = self.world.relations.reference(edge);
                let (api_version, kind) = (&reference.api_version, &reference.kind);
                format!("the collector cannot follow its reference to {api_version} {kind}")
            }
            Hold::Refused(check, operation) => check.describe(operation),
            Hold::Node(node, fault) => format!("its node {node} {fault}"),
            Hold::ApiDown(group) => format!("the API group {group} does not answer discovery"),
            _ => return None,
        })
    }

    fn doubt(&self, id: Id) -> String {
        let own = |id| self.own_doubt(id).unwrap_or_default();
        match self.doubts.get(&id) {
            Some((_, root)) if *root == id => own(id),
            Some((_, root)) => {
                format!("it depends on {}: {}", self.world.relations.node(*root), own(*root))
            }
            None if self.tally.must_go(id) => {
                "it is deleted either way, but a race in a foreground or orphan deletion decides \
                 whether it has to wait for a finalizer"
                    .into()
            }
            None if self.tally.may_hang(id) => {
                "it may hang: a race in a foreground deletion decides whether it waits for an \
                 object that never goes"
                    .into()
            }
            None => {
                "a race decides whether the garbage collector reaches it while its owner is in \
                     foreground deletion, which then hangs or is cut short"
                    .into()
            }
        }
    }

    /// What is in doubt about this object itself.
    fn own_doubt(&self, id: Id) -> Option<String> {
        let (world, relations) = (self.world, self.world.relations);
        let mut edges = relations.node(id).edges();
        if let Some(edge) = edges.clone().find(|edge| relations.edges[*edge].reach == Reach::Unseen)
        {
            let reference = relations.reference(edge);
            return Some(format!(
                "its owner {}/{} could not be read",
                reference.kind, reference.name
            ));
        }
        let check = |operation| world.refusal(id, operation, Actor::Collector).zip(Some(operation));
        let checks = [Operation::Delete, Operation::Update].into_iter();
        let is_container = crate::side_effects::is_container(relations.node(id).resource());
        let checks = checks.chain(is_container.then_some(Operation::Finalize)).filter_map(check);
        if let Some(((check, _), operation)) = checks.into_iter().find(|((_, is_sure), _)| !is_sure)
        {
            return Some(check.describe_doubt(operation));
        }
        let mut names = relations.node(id).finalizers().iter();
        if let Some(name) = names.find(|name| crate::finalizers::waits_while_in_use(name)) {
            return Some(format!(
                "the finalizer {name} holds it if it is in use, which was not checked"
            ));
        }
        let orphans =
            |edge: usize| relations.edges[edge].by_uid.filter(|it| self.tally.has_orphaned(*it));
        let owner = relations.node(edges.find_map(orphans).filter(|_| !self.tally.may_hang(id))?);
        Some(format!(
            "a race decides whether {owner} orphans it or the garbage collector deletes it"
        ))
    }
}
