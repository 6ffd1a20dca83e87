//! A faulty reference as a cause. The finding and the remedy are those of `check`.

use std::collections::BTreeMap;

use api_types::{OwnerRef, Target};
use serde_json::{Value, json};

use super::{Context, Problem, Rule};
use crate::{
    ClusterState,
    admission::Operation,
    collector::ReferenceClass,
    command::{Command, PatchForm},
    findings::{self, Finding, Level},
    graph::{Id, Node},
    remedy::{self, Remedy},
    side_effects,
    simulator::{Reach, World},
    snapshot::{Link, Owner, Seen},
    stall::search::{Phase, Search},
};

pub struct FaultyReference {
    /// The errors on the first of the objects.
    pub findings: Vec<Finding>,
    pub remedy: Remedy,
    /// Whether the first patch by hand keeps its object. It is `None` if `fix` mends them all.
    pub keeps: Option<bool>,
    pub mend: Vec<Command>,
    /// The deletes that the collector owes once the references are mended.
    pub overdue: Vec<Command>,
}

/// References to one type that the objects of one type have, and that take one remedy.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Fault<'a> {
    remedy: Remedy,
    resource_id: u32,
    api_version: &'a str,
    kind: &'a str,
}

/// An object with its references, as `check` sees it.
struct Case {
    child: Seen,
    links: Vec<Link>,
    remedies: Vec<Remedy>,
}

impl Case {
    fn new(cluster: &ClusterState, node: Node<'_>) -> Self {
        let (mut child, mut links) = (node.seen(), cluster.links(node));
        if let Some(metadata) = cluster.details.metadata(node.uid()) {
            child.meta.annotations = metadata.annotations.clone();
            links
                .iter_mut()
                .for_each(|link| link.writer = metadata.writers.get(&link.reference.uid).cloned());
        }
        let remedies = remedy::of(&child, &links, cluster.details.has_guard_for(node.resource()));
        Self { child, links, remedies }
    }

    /// The references that have an error for which the collector itself is no cure.
    fn faults(&self) -> impl Iterator<Item = (usize, Finding)> {
        let finding = |(index, link)| Some((index, findings::of_link(&self.child, link)?));
        self.links.iter().enumerate().filter_map(finding).filter(|(index, finding)| {
            let link = &self.links[*index];
            finding.code().level() == Level::Error
                && !(link.verdict.resolves() && matches!(link.owner, Owner::Gone(_)))
        })
    }

    /// The first remedy that is not `fix`, if `fix` does not mend all that is wrong with it.
    fn beyond_fix(&self) -> Option<Remedy> {
        let mut remedies = self.faults().map(|(index, _)| self.remedies[index]);
        remedies.find(|it| !matches!(it, Remedy::Fix | Remedy::FixAndChangeApplier))
    }

    fn is_for_fix(&self) -> bool {
        self.beyond_fix().is_none()
    }

    /// Whether it stays once its references are mended by hand. It does unless every owner that it
    /// could have is known to be going, and nothing goes with it.
    fn is_kept(&self) -> bool {
        let is_meant_to_stay = |link: &Link| match &link.owner {
            Owner::NoType | Owner::Unknown(_) => true,
            Owner::There(owner) | Owner::Elsewhere(owner) => {
                ReferenceClass::of_owner(&owner.meta) == ReferenceClass::Solid
            }
            _ => link.relinkable(&self.links).is_some(),
        };
        self.links.iter().any(is_meant_to_stay)
            || !self.links.iter().any(|link| link.found().is_some())
            || side_effects::is_container(&self.child.resource)
    }

    /// One patch that corrects each reference whose owner can be named, and removes the others.
    fn by_hand(&self) -> Value {
        let (mut tests, mut edits, is_kept) = (Vec::new(), Vec::new(), self.is_kept());
        // From the end, so that a removal moves no index that is still to be used.
        for (index, link) in self.links.iter().enumerate().rev() {
            let (old, path) = (&link.reference, format!("/metadata/ownerReferences/{index}"));
            let owner = match &link.owner {
                Owner::Unasked | Owner::Unknown(_) => continue,
                Owner::There(owner) | Owner::Elsewhere(owner) => {
                    Some(owner).filter(|it| it.can_own(&self.child))
                }
                _ => link.relinkable(&self.links),
            };
            let owner = owner.filter(|it| {
                !is_kept || ReferenceClass::of_owner(&it.meta) == ReferenceClass::Solid
            });
            let before = edits.len();
            match owner.map(|owner| OwnerRef::to(&owner.resource, &owner.meta)) {
                None => edits.push(json!({"op": "remove", "path": path})),
                Some(_)
                    if link.found().is_some()
                        && link.verdict.resolves()
                        && !link.has_wrong_group() => {}
                Some(new) => {
                    let (old, new) = (json!(old), json!(new));
                    let changed = ["apiVersion", "kind", "name", "uid"]
                        .into_iter()
                        .filter(|it| old[it] != new[it]);
                    edits.extend(changed.map(|it| json!({"op": "replace", "path": format!("{path}/{it}"), "value": new[it]})));
                }
            }
            tests.extend(
                (edits.len() > before).then(
                    || json!({"op": "test", "path": format!("{path}/uid"), "value": old.uid}),
                ),
            );
        }
        tests.into_iter().chain(edits).collect()
    }
}

/// Visits a living object, and returns whether it has a faulty reference.
pub(in crate::stall) fn find<'a>(search: &mut Search<'a>, world: &World<'a>, id: Id) -> bool {
    let (relations, node) = (search.relations, search.relations.node(id));
    if world.references(id).all(|edge| matches!(relations.edges[edge].reach, Reach::Owner(_)))
        || world.is_mended(id)
    {
        return false;
    }
    search.wants.add(node.query().metadata());
    let case = Case::new(relations.cluster, node);
    // The owner's UID may be in another namespace.
    search.reaches_far |= case.links.iter().any(|link| link.owner.is_missed());
    let Some((index, _)) = case.faults().next() else { return false };
    let OwnerRef { api_version, kind, .. } = relations.reference(node.edges().start + index);
    let remedy = case.remedies[index];
    search.report(Fault { remedy, resource_id: node.resource_id(), api_version, kind }, id);
    search.needs_admission(world, id, Operation::Update);
    true
}

impl<'a> Rule<'a> for Fault<'a> {
    /// The simulated collector would delete an object that could still be saved.
    fn counts_in(&self, _: Phase) -> bool {
        true
    }

    fn apply_remedy(&self, world: &mut World<'a>, held: Id) {
        let case = Case::new(world.relations.cluster, world.relations.node(held));
        world.mend_references(held, !case.is_for_fix() && case.is_kept());
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let cases = Vec::from_iter(
            context.nodes(held).map(|it| (it, Case::new(context.relations.cluster, it))),
        );
        let (for_fix, by_hand): (Vec<_>, Vec<_>) =
            cases.iter().partition(|(_, case)| case.is_for_fix());
        let namespaces: BTreeMap<_, _> =
            for_fix.iter().map(|(node, _)| (node.namespace(), node.resource())).collect();
        let fixes = namespaces.into_iter().map(|(namespace, resource)| Command::Fix {
            namespace: namespace.into(),
            include: vec![resource.clone()],
            collect: None,
        });
        let patches = by_hand
            .iter()
            .map(|(node, case)| Command::patch(*node, PatchForm::Json, case.by_hand()));
        let owed = |node: Node<'_>| {
            Some(Command::delete(node, context.mended.delete_owed_since_mending(node.id)?))
        };
        let problem = FaultyReference {
            findings: cases[0].1.faults().map(|(_, finding)| finding).collect(),
            remedy: by_hand.first().and_then(|(_, case)| case.beyond_fix()).unwrap_or(self.remedy),
            keeps: by_hand.first().map(|(_, case)| case.is_kept()),
            mend: fixes.chain(patches).collect(),
            overdue: context.nodes(held).filter_map(owed).collect(),
        };
        (context.target(held[0]), Problem::FaultyReference(problem))
    }
}
