//! What a delete destroys for good: data, installed systems, and things outside the cluster.

use std::collections::{BTreeMap, BTreeSet};

use api_types::Propagation;

use super::{Judge, Warning};
use crate::{
    builtin::Builtin,
    details::Reclaim,
    graph::Id,
    needs,
    operators::Destruction,
    simulator::{Assume, Order, Relations, World},
    wants::Wants,
};

/// What a remedy that deletes some objects would take beside them.
#[derive(Default)]
pub struct Takes {
    /// Namespaces, CRDs and storage come first.
    pub objects: Vec<Id>,
    pub losses: Vec<Warning>,
}

impl Takes {
    pub(super) fn of(world: &mut World<'_>, objects: &[Id], wants: &mut Wants) -> Self {
        world.restart(Order::AsTheyCome, Assume::ThatItDoesNot);
        world.request(objects, Propagation::Background);
        world.let_operators_work();
        world.run();
        let relations = world.relations;
        let going = world
            .touched()
            .iter()
            .copied()
            .filter(|id| world.state(*id).is_affected && world.is_going(*id));
        let mut going = Vec::from_iter(going);
        going.iter().for_each(|id| needs::object(world, *id, wants));
        let losses = of(relations, going.iter().copied());
        going.retain(|id| !world.state(*id).is_named);
        let first = [Builtin::Namespace, Builtin::Crd, Builtin::Claim, Builtin::Volume];
        going.sort_by_key(|id| {
            (
                first
                    .iter()
                    .position(|it| relations.builtin(*id) == Some(*it))
                    .unwrap_or(first.len()),
                *id,
            )
        });
        Self { objects: going, losses }
    }
}

impl Judge<'_, '_> {
    pub(super) fn losses(&mut self) {
        self.warnings.extend(of(self.relations, self.impact.doomed()));
    }
}

/// What is lost once these objects are gone.
pub(crate) fn of(relations: &Relations<'_>, going: impl Iterator<Item = Id>) -> Vec<Warning> {
    let (mut losses, mut hosts, mut outside) =
        (Vec::new(), BTreeSet::new(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
    let mut harmless = Vec::new();
    for id in going {
        let teardown = relations.teardown(id);
        harmless.extend(
            teardown.filter(|it| it.destroys.is_empty() && it.doubts.is_empty()).map(|_| id),
        );
        let volume =
            (relations.builtin(id) == Some(Builtin::Claim)).then(|| relations.volume(id)).flatten();
        losses.extend(volume.and_then(|volume| {
            let found = relations
                .cluster
                .details
                .volumes
                .get(relations.node(volume).name())
                .filter(|it| !it.is_retained())?;
            Some(Warning::VolumeDeleted {
                claim: id,
                volume,
                bytes: found.bytes,
                is_recycled: found.reclaim == Reclaim::Recycled,
            })
        }));
        for destruction in teardown.into_iter().flat_map(|it| &it.destroys) {
            match destruction {
                Destruction::Host(host) => _ = hosts.insert(*host),
                Destruction::External(kind, names) => {
                    let (objects, all) = outside.entry(*kind).or_default();
                    objects.push(id);
                    all.extend_from_slice(names);
                }
            }
        }
    }
    // A detached host that is deleted itself leaves its machine nothing to deprovision.
    harmless.iter().for_each(|id| _ = hosts.remove(id));
    losses.extend((!hosts.is_empty()).then(|| Warning::HostDeprovisioned(Vec::from_iter(hosts))));
    losses.extend(outside.into_iter().map(|(kind, (objects, names))| Warning::ExternalDeleted {
        objects,
        kind,
        names,
    }));
    losses
}
