//! What is not known about a delete. Safety rule 12 makes each such thing an entry of the answer.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use api_types::{Name, Resource};

use super::Impact;
use crate::{
    admission::{Operation, reviewers},
    builtin::Builtin,
    controllers::{Controller, Controllers},
    finalizers::is_reserved,
    graph::{Id, Node},
    operators::{self, Doubt},
    simulator::{Relations, World},
};

/// A finalizer in the delete, of whose controller Kinship cannot say what it does.
pub struct Unforeseen {
    pub finalizer: String,
    pub objects: Vec<Id>,
    pub doubt: Doubt,
    pub controller: Controller,
    /// The accounts of the likely controller. There are none if that is not known.
    pub(super) accounts: Vec<Name>,
    /// The types that those accounts may delete, in any namespace whose bindings were read.
    pub may_delete: Vec<Arc<Resource>>,
}

/// A warning that may be missing, as what it rests on could not be read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unchecked {
    /// Whether the controllers of these finalizers outlive the delete.
    Controllers(BTreeSet<String>),
    /// Whether the volumes of these claims go with them.
    Volumes(Vec<Id>),
    /// Which objects go with this CRD, which serves no version.
    Unserved(Id),
}

pub(super) fn add<'a>(world: &World<'a>, controllers: &mut Controllers<'a>, impact: &mut Impact) {
    impact.unforeseen = finalizers(world.relations, controllers, impact);
    impact.unchecked = unchecked(world.relations, impact);
    let deleted = impact
        .entries
        .iter()
        .filter(|it| world.state(it.id).is_named || it.is_doomed())
        .map(|it| world.relations.node(it.id));
    impact.reviewers = reviewers(world.relations.cluster, deleted, Operation::Delete);
}

fn doubt(relations: &Relations<'_>, node: Node<'_>, finalizer: &str) -> Option<Doubt> {
    if operators::rule(node.resource(), finalizer).is_none() {
        return Some(if is_reserved(finalizer) { Doubt::Reserved } else { Doubt::NoRules });
    }
    let doubts = &relations.teardown(node.id)?.doubts;
    doubts.iter().find(|(name, _)| name == finalizer).map(|(_, doubt)| doubt.clone())
}

fn finalizers<'a>(
    relations: &Relations<'a>,
    controllers: &mut Controllers<'a>,
    impact: &Impact,
) -> Vec<Unforeseen> {
    let cluster = relations.cluster;
    let mut groups = BTreeMap::<_, (Vec<_>, _)>::new();
    for node in impact.doomed().map(|id| relations.node(id)) {
        for finalizer in cluster.foreign_finalizers(node) {
            let Some(doubt) = doubt(relations, node, finalizer) else { continue };
            let inference = controllers.of(node, finalizer);
            let key = (finalizer, node.resource(), doubt, inference.controller.state);
            groups.entry(key).or_insert((Vec::new(), inference)).0.push(node.id);
        }
    }
    let types = cluster.catalog.types().filter(|ty| ty.supports(&["delete"]));
    let types = Vec::from_iter(types.map(|ty| ty.current()));
    let all = groups.into_iter().map(|((finalizer, _, doubt, state), (objects, inference))| {
        let suspects = inference.suspects.iter().filter(|_| state.workload().is_some());
        let accounts = Vec::from_iter(suspects.map(|it| it.workload.template.account.clone()));
        let rights = cluster.details.rbac.rights_to_delete(&accounts);
        let is_allowed = |ty: &&Arc<Resource>| rights.namespaces(ty).next().is_some();
        let may_delete = BTreeSet::from_iter(types.iter().copied().filter(is_allowed).cloned());
        let (finalizer, controller) = (finalizer.into(), inference.controller.clone());
        Unforeseen {
            finalizer,
            objects,
            doubt,
            controller,
            accounts,
            may_delete: may_delete.into_iter().collect(),
        }
    });
    all.collect()
}

fn unchecked(relations: &Relations<'_>, impact: &Impact) -> Vec<Unchecked> {
    let (catalog, details) = (&relations.cluster.catalog, &relations.cluster.details);
    let doomed =
        |builtin| impact.doomed().filter(move |id| relations.builtin(*id) == Some(builtin));
    let is_unread = |claim: &Id| {
        let volume = details.claims.get(relations.node(*claim).uid()).map(|it| &*it.volume_name);
        volume.is_some_and(|it| {
            !it.is_empty()
                && !details.volumes.contains_key(it)
                && !details.covers(Builtin::Volume, "", Some(it))
        })
    };
    let claims = Vec::from_iter(doomed(Builtin::Claim).filter(is_unread));
    let served = HashSet::<String>::from_iter(catalog.types().map(|ty| ty.current().to_string()));
    let unserved = doomed(Builtin::Crd).filter(|id| !served.contains(relations.node(*id).name()));
    unserved
        .map(Unchecked::Unserved)
        .chain((!claims.is_empty()).then_some(Unchecked::Volumes(claims)))
        .collect()
}
