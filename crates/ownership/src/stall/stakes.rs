//! What is lost when a stall ends. Whatever holds up a claim also keeps its volume, and whatever
//! holds up a machine keeps its server running.

use std::collections::{BTreeSet, HashMap, HashSet};

use api_types::Name;
use serde_json::json;

use crate::{
    builtin::Builtin,
    command::Command,
    graph::Id,
    impact::{self, Warning},
    needs,
    simulator::{Life, Relations, World},
    wants::Wants,
};

pub struct VolumesAtStake {
    /// The first of the claims that would go, and the name of its volume.
    pub claim: Id,
    pub volume: String,
    /// Whether that volume's reclaim policy could be read.
    pub is_sure: bool,
    /// A command for each volume, which keeps it.
    pub retain: Vec<Command>,
}

/// The objects that go once every remedy has been applied, and cost something: the claims whose data
/// is not known to stay, and the objects whose controllers destroy something outside the cluster.
pub(super) struct Stakes<'a> {
    relations: &'a Relations<'a>,
    /// Each is listed under itself, and under every object that takes it along.
    by_object: HashMap<Id, Vec<Id>>,
}

impl<'a> Stakes<'a> {
    pub(super) fn new(world: &World<'a>, wants: &mut Wants) -> Self {
        let (relations, details) = (world.relations, &world.relations.cluster.details);
        let is_going = |id: &Id| world.state(*id).life != Life::Alive;
        let mut by_object = HashMap::<_, Vec<_>>::new();
        for stake in world.touched().iter().copied().filter(is_going) {
            let (is_claim, teardown) =
                (relations.builtin(stake) == Some(Builtin::Claim), relations.teardown(stake));
            if is_claim || teardown.is_some() {
                needs::object(world, stake, wants);
            }
            let volume = volume_name(relations, stake)
                .filter(|it| !details.volumes.get(*it).is_some_and(|it| it.is_retained()));
            if volume.is_none() && teardown.is_none_or(|it| it.destroys.is_empty()) {
                continue;
            }
            let (mut pending, mut above) = (vec![stake], HashSet::from([stake]));
            while let Some(id) = pending.pop() {
                by_object.entry(id).or_default().push(stake);
                pending
                    .extend(relations.takers(id).filter(is_going).filter(|it| above.insert(*it)));
            }
        }
        Self { relations, by_object }
    }

    /// The data, and all else, that would go if these objects were no longer held up.
    pub(super) fn of(
        &self,
        objects: impl Iterator<Item = Id>,
    ) -> (Option<VolumesAtStake>, Vec<Warning>) {
        let stakes = BTreeSet::from_iter(
            objects.filter_map(|id| self.by_object.get(&id)).flatten().copied(),
        );
        let (claims, others): (Vec<_>, Vec<_>) =
            stakes.into_iter().partition(|id| self.relations.builtin(*id) == Some(Builtin::Claim));
        (self.volumes(&claims), impact::losses(self.relations, others.into_iter()))
    }

    fn volumes(&self, claims: &[Id]) -> Option<VolumesAtStake> {
        let (relations, cluster) = (self.relations, self.relations.cluster);
        let claims = BTreeSet::from_iter(claims.iter().map(|id| (relations.node(*id).key(), *id)));
        let retain = |(_, claim): &(Name, Id)| {
            let volume =
                cluster.target(Builtin::Volume, &Name::new("", volume_name(relations, *claim)?));
            let retain = json!({"op": "add", "path": "/spec/persistentVolumeReclaimPolicy", "value": "Retain"});
            // A volume that could not be read is known only by the claim that it is bound to.
            let test = json!({"op": "test", "path": "/spec/claimRef/uid", "value": relations.node(*claim).uid()});
            let patch = if volume.uid.is_empty() { json!([test, retain]) } else { json!([retain]) };
            Some(Command::Retain(volume, patch))
        };
        let claim = claims.first()?.1;
        let volume = volume_name(relations, claim)?;
        Some(VolumesAtStake {
            claim,
            volume: volume.into(),
            is_sure: cluster.details.volumes.contains_key(volume),
            retain: claims.iter().filter_map(retain).collect(),
        })
    }
}

fn volume_name<'a>(relations: &Relations<'a>, claim: Id) -> Option<&'a str> {
    let details = relations.cluster.details.claims.get(relations.node(claim).uid())?;
    Some(&*details.volume_name).filter(|name| !name.is_empty())
}
