//! What the user has agreed to, by UID, to hold a later answer against it.

use std::collections::{BTreeSet, HashSet};

use ownership::{
    builtin::{Builtin, is_event},
    graph::{Id, Node},
    impact::Warning,
};
use wording::warnings::{Reason, Worded};

use crate::impact::answer::Answer;

pub(super) struct Shown {
    doomed: HashSet<String>,
    /// The objects of which the plan says that they stay.
    staying: HashSet<String>,
    losses: BTreeSet<(Reason, String)>,
}

impl Shown {
    pub(super) fn new(answer: &Answer<'_>) -> Self {
        let uids = |is_doomed: bool| {
            let entries = answer.impact.entries.iter().filter(|it| it.is_doomed() == is_doomed);
            entries.map(|it| answer.cluster.graph.node(it.id).uid().to_owned()).collect()
        };
        let losses = answer.warnings.iter().flat_map(|it| lost(answer, &it.it)).collect();
        Self { doomed: uids(true), staying: uids(false), losses }
    }

    /// Why the rest of the delete is no longer the one that was shown.
    pub(super) fn difference(&self, answer: &Answer<'_>) -> Option<String> {
        let mut warnings = answer.warnings.iter().map(|it| &it.it);
        let loss = warnings.find(|it| !lost(answer, it).iter().all(|it| self.losses.contains(it)));
        if let Some(loss) = loss {
            return Some(format!("The plan did not show this loss: {}.", loss.message));
        }
        let new = self.new_objects(answer);
        (!new.is_empty()).then(|| {
            let objects = wording::stages::objects(&answer.cluster.graph, &new);
            format!("The delete would now also take {objects}, which the plan did not show.")
        })
    }

    /// The objects that would go and were not shown, but for Events, Leases, and new dependents of
    /// planned objects that hold no data.
    fn new_objects(&self, answer: &Answer<'_>) -> Vec<Id> {
        let doomed = answer.impact.doomed().map(|id| answer.cluster.graph.node(id));
        let mut new = Vec::from_iter(doomed.filter(|it| !self.doomed.contains(it.uid())));
        new.retain(|it| !is_event(it.resource()) && !is_lease(*it));
        let mut routine = HashSet::new();
        loop {
            let before = new.len();
            new.retain(|node| {
                let is_planned = |uid: &str| self.doomed.contains(uid) || routine.contains(uid);
                let is_routine = node.references().any(|it| is_planned(&it.uid))
                    && !self.staying.contains(node.uid())
                    && !holds_data(*node);
                routine.extend(is_routine.then(|| node.uid()));
                !is_routine
            });
            if new.len() == before {
                return new.iter().map(|it| it.id).collect();
            }
        }
    }
}

fn is_lease(node: Node<'_>) -> bool {
    node.resource().group == "coordination.k8s.io" && node.resource().kind == "Lease"
}

fn holds_data(node: Node<'_>) -> bool {
    use Builtin::{Claim, Crd, Namespace, Volume};
    matches!(Builtin::of(node.resource()), Some(Claim | Volume | Namespace | Crd))
}

/// The UIDs and the outside names of what a warning says is lost.
fn lost(answer: &Answer<'_>, Worded { reason, warning, .. }: &Worded<'_>) -> Vec<(Reason, String)> {
    let uid = |id: &Id| answer.cluster.graph.node(*id).uid().to_owned();
    let mut things =
        Vec::from_iter(warning.objects().iter().filter(|_| warning.is_loss()).map(uid));
    match warning {
        Warning::VolumeDeleted { volume, .. } => things.push(uid(volume)),
        Warning::ExternalDeleted { names, .. } => things.extend_from_slice(names),
        _ => {}
    }
    things.into_iter().map(|it| (*reason, it)).collect()
}
