//! Puts what the watches have kept to the model.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use api_types::{Resource, Result, Target};
use ownership::{
    ClusterState,
    builtin::Builtin,
    catalog::{Catalog, dead_group},
    graph::{Graph, Id},
    protection::{ProtectedName, Takers},
};

use super::{
    part::{News, Wanted, every_crd},
    watches::Parts,
};
use crate::{
    settings::Settings,
    snapshot::{Lien, Policies, Report, Snapshot},
};

pub struct Survey<'a> {
    pub catalog: &'a Arc<Catalog>,
    pub parts: &'a Parts,
    pub settings: &'a Settings,
    /// Whether the catalog may lack types that are served.
    pub is_lagging: bool,
    /// Whether the objects that had the label when the process started are news too.
    pub is_first: bool,
    /// Whether every labelled object is reported, and not only those that are news.
    pub lists_all: bool,
}

/// So many objects at once are told that they are protected. More Events would only hold up warnings.
const MOST_NEWS: usize = 100;

/// By protected object, a type that is not known well enough above it.
type Gaps = BTreeMap<Id, Arc<Resource>>;

impl Survey<'_> {
    /// Fills in the snapshot. It gives `None` if the model has asked for something that can be read first.
    pub fn take(&self, mut snapshot: Snapshot) -> Result<Option<Snapshot>> {
        let (cluster, protected) = self.state()?;
        let takers = Takers::of(&cluster, &protected);
        let mut wanted = HashMap::<_, (Wanted, Vec<Id>)>::new();
        takers.wants(|id, query| {
            let (wanted, by) = wanted.entry(query.resource.clone()).or_default();
            wanted.add(query);
            by.push(id);
        });
        let askers = self.pass_on(wanted);
        if self.parts.values().any(|part| part.lock().is_worth_a_read()) {
            return Ok(None);
        }

        let gaps = |is_gap: &dyn Fn(&Arc<Resource>) -> bool| {
            let types = askers.iter().filter(|(resource, _)| is_gap(resource));
            takers.protected_below(
                types.flat_map(|(it, by)| by.iter().map(|id| (*id, it.clone()))).collect(),
            )
        };
        let unknown = gaps(&|it| match self.parts.get(it).map(|part| part.lock()) {
            Some(part) => !part.is_current() || !part.unanswered.is_empty(),
            None => self.is_unavailable(&it.group),
        });
        // A policy takes no object along. It is read only because it can make a lien needless.
        let is_policy = |it: &Resource| Builtin::of(it).is_some_and(Builtin::is_policy);
        let out_of_scope = gaps(&|it| !self.parts.contains_key(it) && !is_policy(it));

        let name = |id: Id| {
            ProtectedName::new(cluster.graph.node(id).resource(), &cluster.graph.node(id).key())
        };
        let names = HashMap::<_, _>::from_iter(protected.iter().map(|id| (*id, name(*id))));
        for lien in takers.liens() {
            let (object, deletes) = (Some(name(lien.object)), lien.deletes);
            let protected = lien.protected.iter().map(|id| names[id].clone()).collect();
            snapshot.liens.insert(
                cluster.graph.node(lien.object).uid().into(),
                Lien { object, deletes, protected },
            );
        }
        let stored =
            snapshot.sets.iter().flat_map(|set| set.spec.iter()).flat_map(|(.., names)| names);
        snapshot.unread = stored.filter(|it| self.is_unread(it)).cloned().collect();
        snapshot.unread.extend(unknown.keys().map(|id| names[id].clone()));
        snapshot.protected = names.into_values().collect();
        snapshot.types = self.parts.keys().cloned().collect();
        snapshot.is_waiting = self.is_lagging || !unknown.is_empty();
        snapshot.reports = self.reports(&cluster, &snapshot, &unknown, &out_of_scope);
        let doubts = takers
            .doubts()
            .map(|(id, it)| (cluster.graph.node(id).target(), Report::Unforeseen(it.clone())));
        snapshot.reports.extend(doubts);
        Ok(Some(snapshot))
    }

    /// All that is kept, and which of it is protected.
    fn state(&self) -> Result<(ClusterState, Vec<Id>)> {
        let (mut cluster, mut protected) =
            (ClusterState::new(self.catalog.clone(), Graph::default()), Vec::new());
        for (resource, part) in self.parts {
            for (name, entry) in &part.lock().objects {
                let Some(record) = &entry.record else { continue };
                if entry.label.as_ref().is_some_and(|it| it.exemption.is_none()) {
                    protected.push(cluster.graph.len() as Id);
                }
                record.add_to(&mut cluster, resource, name)?;
            }
        }
        cluster.graph = std::mem::take(&mut cluster.graph).indexed();
        Ok((cluster, protected))
    }

    /// Tells each part what is wanted of it. Gives the objects for whose sake each type is wanted.
    fn pass_on(
        &self,
        mut wanted: HashMap<Arc<Resource>, (Wanted, Vec<Id>)>,
    ) -> BTreeMap<Arc<Resource>, Vec<Id>> {
        wanted.entry(Builtin::Crd.resource().clone()).or_default().0.add(&every_crd());
        let askers =
            wanted.iter_mut().map(|(it, (_, by))| (it.clone(), std::mem::take(by))).collect();
        // What was wanted before may be wanted again, once the new wishes have been answered.
        let is_final = self
            .parts
            .iter()
            .all(|(it, part)| wanted.get(it).is_none_or(|(new, _)| part.lock().wanted.covers(new)));
        for (resource, part) in self.parts {
            part.lock().want(wanted.remove(resource).unwrap_or_default().0, is_final);
        }
        askers
    }

    fn is_unavailable(&self, group: &str) -> bool {
        self.settings.reads_group(group) && self.catalog.unavailable().any(|it| it == group)
    }

    /// Whether an object of this name may have the label, although none is kept.
    fn is_unread(&self, name: &ProtectedName) -> bool {
        let (group, kind) = name.group_and_kind();
        let part = self.catalog.find(group, kind).and_then(|ty| self.parts.get(ty.current()));
        self.is_lagging
            || part.map_or_else(|| self.is_unavailable(group), |it| !it.lock().is_current())
    }

    /// What to say of the objects that have the label. It records who has been told.
    fn reports(
        &self,
        cluster: &ClusterState,
        snapshot: &Snapshot,
        unknown: &Gaps,
        out_of_scope: &Gaps,
    ) -> Vec<(Target, Report)> {
        let is_stored = |(uid, lien): (&str, &Lien)| {
            snapshot
                .sets
                .iter()
                .any(|set| set.spec.get(uid).is_some_and(|(it, _)| it <= lien.deletes))
        };
        let is_in_force = matches!(snapshot.policies, Policies::Deny | Policies::Warn)
            && snapshot.liens.iter().all(|(uid, lien)| is_stored((uid, lien)));
        let failures = HashMap::<_, _>::from_iter(
            self.parts.iter().map(|(it, part)| (it, part.lock().failure().cloned())),
        );
        let fault = |id: Id| match unknown.get(&id) {
            Some(it) => {
                let failure =
                    failures.get(it).cloned().unwrap_or_else(|| Some(dead_group(&it.group)));
                Some(failure.map_or(Report::Pending, |error| Report::Unreadable(it.clone(), error)))
            }
            None => out_of_scope.get(&id).cloned().map(Report::OutOfScope),
        };
        let mut reports = Vec::new();
        for (resource, part) in self.parts {
            for (name, entry) in &mut part.lock().objects {
                let Some(label) = &mut entry.label else { continue };
                let fault = || fault(cluster.find(&label.uid)?.id);
                let usual = match snapshot.policies {
                    _ if is_in_force => Report::Protected,
                    Policies::Missing => Report::NoPolicy,
                    _ => Report::Pending,
                };
                let report = label.exemption.map(Report::Exempt).or_else(fault).unwrap_or(usual);
                let is_news =
                    label.news == News::Untold || label.news == News::Found && self.is_first;
                let is_told = match report {
                    Report::Pending => false,
                    Report::NoPolicy => is_news,
                    Report::Protected => {
                        label.news = News::Told;
                        is_news && reports.len() < MOST_NEWS
                    }
                    _ => {
                        label.news = News::Untold;
                        true
                    }
                };
                if is_told || self.lists_all {
                    reports.push((
                        Target {
                            uid: label.uid.to_string(),
                            ..Target::unborn(resource, name.clone())
                        },
                        report,
                    ));
                }
            }
        }
        reports
    }
}
