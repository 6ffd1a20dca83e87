//! A faulty reference as a cause. The finding and the remedy are those of `check`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vocabulary::{OwnerRef, text::count};

use super::{
    Action, Cause, PatchForm, Step,
    obstacle::Obstacle,
    steps::{overdue, patches},
    target,
    walk::Walker,
};
use crate::{
    admission::Operation,
    collector::{Decision, ReferenceClass},
    findings::{self, Class, Level},
    graph::Id,
    remedy::{self, Remedy},
    side_effects,
    simulator::{Actor, Reach, World},
    snapshot::{Link, Owner, Seen},
};

/// An object with its references, as `check` sees it.
struct Case {
    child: Seen,
    links: Vec<Link>,
    remedies: Vec<Remedy>,
}

impl Case {
    /// The references that have an error for which the collector itself is no cure.
    fn faults(&self) -> impl Iterator<Item = (usize, findings::Finding)> {
        let finding = |(index, link)| Some((index, findings::of_link(&self.child, link)?));
        self.links.iter().enumerate().filter_map(finding).filter(|(index, finding)| {
            let link = &self.links[*index];
            finding.class.level() == Level::Error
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

impl<'a> Walker<'a> {
    fn case(&self, id: Id) -> Case {
        let (cluster, node) = (self.relations.cluster, self.relations.node(id));
        let (mut child, mut links) = (node.seen(), cluster.links(node));
        if let Some(metadata) = cluster.details.metadata(node.uid()) {
            child.meta.annotations =
                metadata.annotations.iter().map(|(key, value)| (&**key, &**value)).collect();
            links
                .iter_mut()
                .for_each(|link| link.writer = metadata.writers.get(&link.reference.uid).cloned());
        }
        let remedies = remedy::of(&child, &links, cluster.details.has_guard_for(node.resource()));
        Case { child, links, remedies }
    }

    /// For a living object. Returns whether it has a faulty reference.
    pub(super) fn references(&mut self, world: &World<'a>, id: Id) -> bool {
        let (relations, node) = (self.relations, self.relations.node(id));
        if world.references(id).all(|edge| matches!(relations.edges[edge].reach, Reach::Owner(_)))
            || world.is_mended(id)
        {
            return false;
        }
        self.wants.add(node.query().metadata());
        let case = self.case(id);
        // The owner's UID may be in another namespace.
        self.reaches_far |= case.links.iter().any(|link| link.owner.is_missed());
        let Some((index, _)) = case.faults().next() else { return false };
        let reference = relations.reference(node.edges().start + index);
        let (api_version, kind) = (&reference.api_version, &reference.kind);
        self.meet(
            Obstacle::Reference(case.remedies[index], node.resource_id(), api_version, kind),
            id,
        );
        self.needs_admission(world, id, Operation::Update);
        true
    }

    pub(super) fn mend(&mut self, world: &mut World<'a>, id: Id) {
        let case = self.case(id);
        world.mend_references(id);
        if !case.is_for_fix() && case.is_kept() {
            return world.unlink(id);
        }
        let is_awaited =
            world.references(id).any(|edge| world.classify(edge) == ReferenceClass::Waiting);
        if let Decision::Delete(policy) = world.decision(id)
            && is_awaited
            && world.refusal(id, Operation::Delete, Actor::Collector).is_none()
        {
            self.due.insert(id, policy);
        }
    }

    pub(super) fn describe_reference(&self, remedy: Remedy, held: &[Id]) -> Cause {
        let (relations, first) = (self.relations, self.relations.node(held[0]));
        let cases: Vec<_> = held.iter().map(|id| (relations.node(*id), self.case(*id))).collect();
        let faults: Vec<_> = cases[0].1.faults().map(|(_, finding)| finding).collect();
        let told =
            faults.iter().map(|it| format!("{}: {}; {}.", it.class, it.message, it.consequence));
        let others = match held.len() - 1 {
            0 => String::new(),
            others => format!(" The same holds for {} of its kind.", count(others, "other object")),
        };
        let message =
            format!("{first} has the finding {}{others}", told.collect::<Vec<_>>().join(" And "));

        let (for_fix, by_hand): (Vec<_>, Vec<_>) =
            cases.iter().partition(|(_, case)| case.is_for_fix());
        let namespaces: BTreeMap<_, _> =
            for_fix.iter().map(|(node, _)| (node.namespace(), node.resource())).collect();
        let fixes = namespaces.into_iter().map(|(namespace, resource)| Action::Fix {
            namespace: namespace.into(),
            include: vec![resource.clone()],
            collect: None,
        });
        let edits = by_hand.iter().map(|(node, case)| (*node, PatchForm::Json, case.by_hand()));
        let remedy = by_hand.first().and_then(|(_, case)| case.beyond_fix()).unwrap_or(remedy);
        let advice = remedy.text().trim_end_matches("; `why` gives the command");
        let text = match by_hand.first() {
            None => format!("To mend it, {advice}"),
            Some((_, case)) if case.is_kept() => {
                format!("To mend it, {advice}. This patch keeps the object")
            }
            Some(_) => format!(
                "To mend it, {advice}. This patch leaves the object to the garbage collector"
            ),
        };
        let mut steps = vec![Step { text, actions: fixes.chain(patches(edits)).collect() }];
        let due = held.iter().filter_map(|id| Some((relations.node(*id), *self.due.get(id)?)));
        steps.extend(overdue(due));
        Cause::new(
            faults.first().map_or(Class::MissingOwner, |it| it.class).reason(),
            target(first),
            message,
            steps,
        )
    }
}
