//! Brings the stored liens in line with those that the model asks for.
//!
//! The policy looks into each LienSet for every delete in the cluster, so there are few. But the API
//! server is slow to write a large one, so new liens go into a small one, the *inbox*, and move on
//! together once that is full.

mod notes;
#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use api_types::{Name, Query, Target, text::count};
use common::{Action, Fact, Patch, Plan, Step};
use ownership::protection::{Exemption, LienSet, LienSetSpec, PROTECT, ProtectedName};
use serde_json::json;

use crate::{
    api::{RELEASE, RELEASE_NAMESPACE},
    observe::PATIENCE,
    settings::Settings,
    snapshot::{Lien, Snapshot},
};

/// A LienSet takes new liens up to this many bytes, which is a third of what etcd stores by default.
const ROOM: usize = 500_000;
const INBOX_ROOM: usize = 30_000;
/// From this many objects of one type, one list is cheaper than a read of each.
const LIST_FROM: usize = 50;

/// One LienSet as it should be.
#[derive(Default)]
struct Draft<'a> {
    stored: Option<&'a LienSet>,
    liens: Vec<(&'a str, &'a Lien)>,
    bytes: usize,
    may_be_empty: bool,
    /// The liens that are new or have changed.
    added: Vec<&'a Lien>,
    /// How many liens it loses.
    removed: usize,
    /// The protected objects that were named by a lien which goes or narrows.
    released: BTreeSet<&'a ProtectedName>,
}

pub fn plan(snapshot: &Snapshot, settings: &Arc<Settings>) -> Plan {
    let mut plan = notes::of(snapshot);
    let kept = kept(snapshot);
    let mut liens = BTreeMap::from_iter(snapshot.liens.iter().map(|(uid, it)| (&**uid, it)));
    liens.extend(kept.iter().map(|(uid, it)| (*uid, it)));

    // While a lien moves, two sets have it. The larger keeps it, as the other may have lost it since.
    let mut sets = Vec::from_iter(&snapshot.sets);
    sets.sort_by_key(|it| Reverse(it.spec.iter().count()));
    let mut drafts = Vec::from_iter(sets.into_iter().map(|set| Draft::of(set, &mut liens)));
    let mut inbox = drafts.pop_if(|it| it.bytes <= INBOX_ROOM).unwrap_or_default();
    if inbox.bytes + liens.iter().map(|(uid, it)| bytes(uid, it)).sum::<usize>() > INBOX_ROOM {
        liens.extend(std::mem::take(&mut inbox.liens));
        (inbox.bytes, inbox.added) = Default::default();
        for (uid, lien) in liens {
            let place = drafts.iter().position(|it| it.bytes < ROOM).unwrap_or(drafts.len());
            drafts.resize_with(drafts.len().max(place + 1), Draft::default);
            drafts[place].add(uid, lien);
        }
    } else {
        liens.into_iter().for_each(|(uid, lien)| inbox.add(uid, lien));
    }
    inbox.may_be_empty = drafts.iter().any(|it| it.bytes > 0);
    drafts.extend((inbox.stored.is_some() || inbox.bytes > 0).then_some(inbox));
    // A write that fails ends the plan, so those that protect more come first.
    drafts.sort_by_key(|it| it.added.is_empty());
    let taken = HashSet::<&str>::from_iter(snapshot.sets.iter().map(|it| &*it.metadata.name));
    let names = (1..).map(|it| format!("{}.{}.{it}", settings.release, settings.release_namespace));
    let mut names = names.filter(|it| !taken.contains(&**it));
    plan.steps.extend(drafts.into_iter().filter_map(|it| it.step(snapshot, settings, &mut names)));
    if snapshot.is_waiting {
        plan.wake_in(PATIENCE);
    }
    plan
}

/// The stored liens that stay because their objects cannot be read (safety rule 1), each joined
/// with what the model asks for. A lien names only the first object of each kind, so that name
/// stands for the unread objects of its kind that come after it too.
fn kept(snapshot: &Snapshot) -> BTreeMap<&str, Lien> {
    let unread =
        BTreeSet::from_iter(snapshot.unread.iter().map(|it| (it.group_and_kind(), it.name())));
    let is_unread = |name: &&ProtectedName| {
        let next = unread.range((name.group_and_kind(), name.name())..).next();
        next.is_some_and(|(kind, _)| *kind == name.group_and_kind())
    };
    let stored = snapshot.sets.iter().flat_map(|set| set.spec.iter());
    let kept = stored.filter_map(|(uid, deletes, names)| {
        let asked = snapshot.liens.get(uid);
        let is_asked = asked.is_some_and(|it| it.deletes <= deletes && *it.protected == *names);
        if is_asked || !names.iter().any(|it| is_unread(&it)) {
            return None;
        }
        let others = asked.into_iter().flat_map(|it| &it.protected);
        let names = names.iter().filter(is_unread).chain(others);
        let mut names = Vec::from_iter(names.cloned());
        names.sort_by(|a, b| (a.group_and_kind(), a.name()).cmp(&(b.group_and_kind(), b.name())));
        names.dedup_by(|a, b| a.group_and_kind() == b.group_and_kind());
        let deletes = asked.map_or(deletes, |it| it.deletes.min(deletes));
        Some((
            uid,
            Lien {
                object: asked.and_then(|it| it.object.clone()),
                deletes,
                protected: names.into(),
            },
        ))
    });
    kept.collect()
}

/// What a lien takes up in JSON.
fn bytes(uid: &str, lien: &Lien) -> usize {
    let names = lien.protected.iter().map(|it| it.as_str().len() + r#""","#.len());
    uid.len() + r#""":[],"#.len() + names.sum::<usize>()
}

impl<'a> Draft<'a> {
    /// Takes the liens that this LienSet has already out of `liens`.
    fn of(stored: &'a LienSet, liens: &mut BTreeMap<&str, &'a Lien>) -> Self {
        let mut draft = Self { stored: Some(stored), ..Self::default() };
        for (uid, deletes, names) in stored.spec.iter() {
            let lien = liens.remove(uid);
            if lien.is_none_or(|it| it.deletes > deletes) {
                draft.released.extend(names);
            }
            let Some(lien) = lien else {
                draft.removed += 1;
                continue;
            };
            let has_changed = lien.deletes != deletes || *lien.protected != *names;
            draft.added.extend(has_changed.then_some(lien));
            draft.insert(uid, lien);
        }
        draft
    }

    fn insert(&mut self, uid: &'a str, lien: &'a Lien) {
        self.bytes += bytes(uid, lien);
        self.liens.push((uid, lien));
    }

    fn add(&mut self, uid: &'a str, lien: &'a Lien) {
        self.insert(uid, lien);
        self.added.push(lien);
    }

    fn spec(&self) -> LienSetSpec {
        let mut spec = LienSetSpec::default();
        self.liens.iter().for_each(|(uid, it)| spec.insert(uid, it.deletes, &it.protected));
        spec
    }

    fn step(
        self,
        snapshot: &Snapshot,
        settings: &Arc<Settings>,
        names: &mut impl Iterator<Item = String>,
    ) -> Option<Step> {
        let (resource, message) = (LienSet::resource(), self.message());
        let Some(stored) = self.stored else {
            let labels =
                json!({RELEASE: settings.release, RELEASE_NAMESPACE: settings.release_namespace});
            let object = json!({"metadata": {"labels": labels}, "spec": self.spec()});
            return Some(Step::create(
                resource,
                &Name::new("", &names.next()?),
                object,
                "LiensAdded",
                message,
            ));
        };
        let target = Target::new(resource, &stored.metadata);
        let reason = if self.added.is_empty() { "LiensRemoved" } else { "LiensAdded" };
        let action = match self.bytes {
            0 if !self.may_be_empty => Action::Delete { foreground: false },
            _ if self.added.is_empty() && self.liens.len() == stored.spec.iter().count() => {
                return None;
            }
            _ => Action::Patch(Patch::new().replace("/spec", self.spec())),
        };
        Some(Step::new(&target, action, reason, message).given_all(self.facts(snapshot, settings)))
    }

    fn message(&self) -> String {
        let first =
            self.added.iter().find_map(|it| Some((it.object.as_ref()?, it.protected.first()?)));
        let added = match (first, self.added.len()) {
            (_, 0) => None,
            (Some((object, protected)), 1) => {
                Some(format!("put a lien on {object}, whose delete would take {protected}"))
            }
            (Some((object, protected)), all) => Some(format!(
                "put {all} liens, one of them on {object}, whose delete would take {protected}"
            )),
            (None, all) => Some(format!("change {}", count(all, "lien"))),
        };
        let removed = match self.removed {
            0 if added.is_some() => None,
            0 => Some("empty it, as no lien is left that another LienSet lacks".into()),
            removed => Some(format!("remove {}", count(removed, "lien"))),
        };
        Vec::from_iter(added.into_iter().chain(removed)).join("; ")
    }

    /// A watch may be behind, so an object counts as no longer protected only after a live read
    /// (safety rule 2).
    fn facts(&self, snapshot: &Snapshot, settings: &Arc<Settings>) -> Vec<Fact> {
        let mut facts = Vec::new();
        for resource in &snapshot.types {
            let of_type = self
                .released
                .iter()
                .filter(|it| it.group_and_kind() == (&resource.group, &resource.kind));
            let names = Arc::new(BTreeSet::from_iter(
                of_type.filter(|it| !snapshot.protected.contains(it)).map(|it| it.name()),
            ));
            let queries = match names.len() {
                LIST_FROM.. => vec![Query::all(resource, "")],
                _ => {
                    names.iter().map(|it| Query::one(resource, it.namespace(), it.name())).collect()
                }
            };
            facts.extend(queries.into_iter().map(|query| {
                let (names, resource, settings) =
                    (names.clone(), resource.clone(), settings.clone());
                Fact::none(
                    query.labels(PROTECT).metadata(),
                    "is no longer protected",
                    move |item| {
                        let meta = item.meta()?;
                        Ok(names.contains(&meta.key())
                            && settings.is_labelled(&resource, &meta)
                            && Exemption::of(&resource, &meta).is_none())
                    },
                )
            }));
        }
        facts
    }
}
