//! What is lost when a stall ends. Whatever holds up a claim also keeps its volume, and whatever
//! holds up a machine keeps its server running.

use std::collections::{BTreeSet, HashMap, HashSet};

use api_types::Name;
use serde_json::json;

use super::Cause;
use crate::{
    builtin::Builtin,
    command::Command,
    graph::Id,
    impact, needs,
    simulator::{Actor, Relations, World},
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
    /// Those that an operator deletes.
    pruned: HashSet<Id>,
}

impl<'a> Stakes<'a> {
    pub(super) fn new(world: &World<'a>, wants: &mut Wants) -> Self {
        let (relations, mut pruned) = (world.relations, HashSet::new());
        let mut by_object = HashMap::<_, Vec<_>>::new();
        for stake in world.going() {
            let (is_claim, teardown) =
                (relations.builtin(stake) == Some(Builtin::Claim), relations.teardown(stake));
            if is_claim || teardown.is_some() {
                needs::object(world, stake, wants);
            }
            if world.state(stake).deleted_by == Some(Actor::Operator) {
                pruned.insert(stake);
            } else if unkept_volume(relations, stake).is_none()
                && teardown.is_none_or(|it| it.destroys.is_empty())
            {
                continue;
            }
            let (mut pending, mut above) = (vec![stake], HashSet::from([stake]));
            while let Some(id) = pending.pop() {
                by_object.entry(id).or_default().push(stake);
                pending.extend(
                    relations
                        .takers(id)
                        .filter(|it| world.is_going(*it))
                        .filter(|it| above.insert(*it)),
                );
            }
        }
        Self { relations, by_object, pruned }
    }

    /// Tells the cause what would go if its objects were no longer held up.
    pub(super) fn add_to(&self, cause: &mut Cause) {
        let stakes =
            cause.held.iter().chain(&cause.holds).filter_map(|id| self.by_object.get(id)).flatten();
        let stakes = BTreeSet::from_iter(stakes.copied());
        let is_claim = |id: &Id| self.relations.builtin(*id) == Some(Builtin::Claim);
        let is_unkept = |id: &Id| is_claim(id) && unkept_volume(self.relations, *id).is_some();
        cause.volumes = self.volumes(&Vec::from_iter(stakes.iter().copied().filter(is_unkept)));
        cause.losses =
            impact::losses(self.relations, stakes.iter().copied().filter(|id| !is_claim(id)));
        cause.pruned = stakes.into_iter().filter(|id| self.pruned.contains(id)).collect();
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

/// The name of a claim's volume, unless that is known to keep its data.
fn unkept_volume<'a>(relations: &Relations<'a>, claim: Id) -> Option<&'a str> {
    let volumes = &relations.cluster.details.volumes;
    volume_name(relations, claim)
        .filter(|name| !volumes.get(*name).is_some_and(|it| it.is_retained()))
}

fn volume_name<'a>(relations: &Relations<'a>, claim: Id) -> Option<&'a str> {
    let details = relations.cluster.details.claims.get(relations.node(claim).uid())?;
    Some(&*details.volume_name).filter(|name| !name.is_empty())
}
