//! The data that is lost when a stall ends. Whatever holds up a claim also keeps its volume.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::json;
use vocabulary::{Name, Target, text::count};

use super::{Action, Step, target};
use crate::{
    builtin::Builtin,
    graph::Id,
    needs,
    simulator::{Life, Relations, World},
    wants::Wants,
};

/// The claims that go once every remedy has been applied, and whose data is not known to stay.
pub(super) struct ClaimsAtStake<'a> {
    relations: &'a Relations<'a>,
    /// Each is listed under itself, and under every object that takes it along.
    by_object: HashMap<Id, Vec<Id>>,
}

impl<'a> ClaimsAtStake<'a> {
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

    /// The step that keeps the data which would go if these objects were no longer held up.
    pub(super) fn keep(&self, objects: impl Iterator<Item = Id>) -> Option<Step> {
        let (relations, cluster) = (self.relations, self.relations.cluster);
        let claims = objects.filter_map(|id| self.by_object.get(&id)).flatten();
        let claims = BTreeSet::from_iter(claims.map(|id| (relations.node(*id).key(), *id)));
        let keep = |(_, claim): &(Name, Id)| {
            let (resource, name) = (Builtin::Volume.resource(), volume_name(relations, *claim)?);
            let volume = cluster.graph.named(resource, "", name).map(target);
            let retain = json!({"op": "add", "path": "/spec/persistentVolumeReclaimPolicy", "value": "Retain"});
            // A volume that could not be read is known only by the claim that it is bound to.
            let test = json!({"op": "test", "path": "/spec/claimRef/uid", "value": relations.node(*claim).uid()});
            let patch = if volume.is_some() { json!([retain]) } else { json!([test, retain]) };
            let object = volume.unwrap_or_else(|| Target::unborn(resource, Name::new("", name)));
            Some(Action::Retain(object, patch))
        };
        let first = claims.first()?.1;
        let volume = volume_name(relations, first)?;
        let is_known = cluster.details.volumes.contains_key(volume);
        let others = match claims.len() - 1 {
            0 => String::new(),
            others => format!(", and {} with theirs", count(others, "other volume")),
        };
        let text = format!(
            "Once this ends, {} goes, and the data on PersistentVolume {volume} {} destroyed with it{others}. To keep the data, first set the reclaim policy to Retain",
            relations.node(first),
            if is_known { "is" } else { "may be" },
        );
        Some(Step { text, actions: claims.iter().filter_map(keep).collect() })
    }
}

fn volume_name<'a>(relations: &Relations<'a>, claim: Id) -> Option<&'a str> {
    let details = relations.cluster.details.claims.get(relations.node(claim).uid())?;
    Some(&*details.volume_name).filter(|name| !name.is_empty())
}
