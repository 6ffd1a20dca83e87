//! The data that is lost when a stall ends. Whatever holds up a claim also keeps its volume.

use std::collections::{BTreeSet, HashMap, HashSet};

use api_types::Name;
use serde_json::json;

use crate::{
    builtin::Builtin,
    command::Command,
    graph::Id,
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

/// The claims that go once every remedy has been applied, and whose data is not known to stay.
pub(super) struct Claims<'a> {
    relations: &'a Relations<'a>,
    /// Each is listed under itself, and under every object that takes it along.
    by_object: HashMap<Id, Vec<Id>>,
}

impl<'a> Claims<'a> {
    pub(super) fn new(world: &World<'a>, wants: &mut Wants) -> Self {
        let (relations, details) = (world.relations, &world.relations.cluster.details);
        let is_going = |id: &Id| world.state(*id).life != Life::Alive;
        let is_claim = |id: &&Id| relations.builtin(**id) == Some(Builtin::Claim);
        let mut by_object = HashMap::<_, Vec<_>>::new();
        for claim in world.touched().iter().filter(is_claim).copied().filter(is_going) {
            needs::object(relations, claim, wants);
            let Some(name) = volume_name(relations, claim) else { continue };
            if details.volumes.get(name).is_some_and(|volume| volume.is_retained()) {
                continue;
            }
            let (mut pending, mut above) = (vec![claim], HashSet::from([claim]));
            while let Some(id) = pending.pop() {
                by_object.entry(id).or_default().push(claim);
                let owners =
                    relations.node(id).edges().filter_map(|edge| relations.edges[edge].by_uid);
                let next = owners.chain(relations.namespace(id)).chain(relations.crd(id));
                pending.extend(next.filter(is_going).filter(|it| above.insert(*it)));
            }
        }
        Self { relations, by_object }
    }

    /// The data that would go if these objects were no longer held up.
    pub(super) fn at_stake(&self, objects: impl Iterator<Item = Id>) -> Option<VolumesAtStake> {
        let (relations, cluster) = (self.relations, self.relations.cluster);
        let claims = objects.filter_map(|id| self.by_object.get(&id)).flatten();
        let claims = BTreeSet::from_iter(claims.map(|id| (relations.node(*id).key(), *id)));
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
