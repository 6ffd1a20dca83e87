//! Asks the model about one delete, and puts together all that is printed of it.

use std::collections::BTreeMap;

use api_types::{Error, Resource};
use ownership::{
    ClusterState,
    collector::Propagation,
    graph::{Id, Node},
    impact::{
        Entry, Impact, Unforeseen,
        gate::{self, Threat},
        recreated,
    },
    snapshot::Seen,
};
use reader::{
    dump::Dump,
    filter::{Filter, Glob},
    unseen,
};
use wording::warnings::{self, Worded};

use super::{
    accept::{self, Accept},
    protect,
};
use crate::subject::{Place, homes, reaches_far};

pub(super) struct Question {
    pub named: Vec<Seen>,
    pub policy: Propagation,
    pub protect: Vec<Glob>,
    pub accept: Vec<Accept>,
}

/// What was read, and what the model makes of it.
pub(super) struct Findings {
    cluster: ClusterState,
    impact: Impact,
    unseen: Vec<Error>,
}

impl Question {
    fn protects(&self, resource: &Resource) -> bool {
        self.protect.iter().any(|glob| glob.matches(resource))
    }

    pub(super) async fn ask(&self, place: &Place) -> Findings {
        let Self { named, policy, protect, .. } = self;
        // An object that is left out may own a protected one.
        let types = if protect.is_empty() { place.types.clone() } else { Filter::default() };
        let mut survey = place.scan(types, homes(named), reaches_far(named, *policy)).await;
        let mut impact = survey.assess(named, *policy).await;
        // A controller with no rules may delete a protected object in any namespace.
        if !protect.is_empty()
            && !impact.unforeseen.iter().all(|it| accept::unforeseen(&self.accept, it))
        {
            survey.widen().await;
            survey.read_all(gate::wants).await;
            impact = survey.assess(named, *policy).await;
            impact.reaches_far = true;
        }
        let mut unseen = place.gaps(survey.finish());
        let types = place.catalog.types().map(|ty| ty.current());
        let irrelevant = Vec::from_iter(
            types.filter(|it| !unseen.is_empty() && !impact.rests_on(it)).map(ToString::to_string),
        );
        unseen.retain(|gap| !irrelevant.iter().any(|name| unseen::is_about(gap, name)));
        unseen.extend(protect::ungathered(place, protect, &impact, &survey.cluster));
        // What comes back does not change the verdict, so a failure of these reads is no gap.
        survey.read_all(recreated::wants).await;
        Findings { cluster: survey.cluster, impact, unseen }
    }
}

/// A warning or an unforeseen finalizer, and whether `--accept` takes it out of the exit status.
pub(super) struct Judged<T> {
    pub it: T,
    pub is_accepted: bool,
}

pub(super) struct Answer<'a> {
    pub question: &'a Question,
    pub cluster: &'a ClusterState,
    pub impact: &'a Impact,
    /// What could not be read, and could change the answer.
    pub unseen: &'a [Error],
    pub warnings: Vec<Judged<Worded<'a>>>,
    /// Each with its threat to an object that `--protect` names.
    pub unforeseen: Vec<Judged<(&'a Unforeseen, Option<Threat>)>>,
    /// The objects that `--protect` names, and that may be deleted or wiped.
    pub protected: Vec<Node<'a>>,
    /// The objects that come back, each with the object whose controller makes it again.
    pub recreated: BTreeMap<Id, Id>,
    pub is_partial_dump: bool,
    pub is_narrowed: bool,
}

impl<'a> Answer<'a> {
    pub(super) fn new(
        place: &Place,
        question: &'a Question,
        Findings { cluster, impact, unseen }: &'a Findings,
    ) -> Self {
        let (graph, flags, protects) =
            (&cluster.graph, &question.accept, |it: &Resource| question.protects(it));
        let warnings = warnings::all(graph, &impact.warnings).into_iter();
        let threats = if question.protect.is_empty() {
            Vec::new()
        } else {
            gate::threats(cluster, impact, protects)
        };
        let unforeseen =
            impact.unforeseen.iter().zip(threats.into_iter().chain(std::iter::repeat(None)));
        Self {
            question,
            cluster,
            impact,
            unseen,
            warnings: warnings
                .map(|it| Judged { is_accepted: accept::warning(flags, graph, &it), it })
                .collect(),
            unforeseen: unforeseen
                .map(|it| Judged { is_accepted: accept::unforeseen(flags, it.0), it })
                .collect(),
            protected: gate::lost(cluster, impact, protects)
                .into_iter()
                .map(|id| graph.node(id))
                .collect(),
            recreated: recreated::all(cluster, impact),
            is_partial_dump: place.source.dump().is_some_and(Dump::is_partial),
            is_narrowed: place.types.is_narrowed(),
        }
    }

    /// By namespace, kind and name.
    pub(super) fn objects(&self) -> Vec<(Node<'a>, &'a Entry)> {
        let entries = self.impact.entries.iter();
        let mut objects: Vec<_> = entries.map(|it| (self.cluster.graph.node(it.id), it)).collect();
        objects.sort_by_key(|(node, _)| (node.namespace(), &node.resource().kind, node.name()));
        objects
    }
}
