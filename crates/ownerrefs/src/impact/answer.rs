//! Asks the model about one delete, and puts together all that is printed of it.

use std::collections::BTreeMap;

use api_types::{Error, Propagation, Resource};
use ownership::{
    ClusterState,
    graph::{Id, Node},
    impact::{
        Entry, Impact, Unforeseen,
        gate::{self, Threat},
        recreated,
        stages::Stages,
    },
    operators::helm::Version,
    snapshot::Seen,
};
use reader::{
    Survey,
    dump::Dump,
    filter::{Filter, Glob},
    unseen,
};
use wording::{
    helm::{kept_by_failure, kept_by_policy},
    warnings::{self, Worded},
};

use super::{
    accept::{self, Accept},
    helm::{Helm, Hooks},
    protect,
};
use crate::subject::{Place, homes, reaches_far};

#[derive(Clone)]
pub(crate) struct Question {
    pub named: Vec<Seen>,
    pub helm: Helm,
    pub policy: Propagation,
    /// Whether the delete has a grace period of zero.
    pub is_forced: bool,
    pub protect: Vec<Glob>,
    pub accept: Vec<Accept>,
}

/// What was read, and what the model makes of it.
pub(crate) struct Findings {
    cluster: ClusterState,
    impact: Impact,
    /// One for each of [`Helm::other_orders`].
    other_orders: Vec<Impact>,
    unseen: Vec<Error>,
}

impl Findings {
    pub(crate) fn unseen(&self) -> &[Error] {
        &self.unseen
    }

    /// A dump lends its details to one question at a time, so this comes before the next.
    pub(crate) fn give_back(self, place: &Place) {
        if let Some(dump) = place.source.dump() {
            dump.return_details(self.cluster.details);
        }
    }
}

impl Question {
    fn protects(&self, resource: &Resource) -> bool {
        self.protect.iter().any(|glob| glob.matches(resource))
    }

    async fn assess_order(&self, survey: &mut Survey, named: &[Seen]) -> Impact {
        if self.is_forced {
            return survey.assess_forced(named, self.policy).await;
        }
        let impact = survey.assess(named, self.policy).await;
        match self.helm.sent_before_failure(named, &survey.cluster, &impact) {
            Some(sent) => survey.assess(&sent, self.policy).await,
            None => impact,
        }
    }

    /// The impact of the delete as it is named, and then in each of Helm's other orders.
    async fn assess(&self, survey: &mut Survey) -> Vec<Impact> {
        loop {
            let mut impacts = vec![self.assess_order(survey, &self.named).await];
            let was_whole = survey.is_whole_cluster();
            for (_, named) in &self.helm.other_orders {
                impacts.push(self.assess_order(survey, named).await);
            }
            // A wider scan gives every object a new ID.
            if was_whole == survey.is_whole_cluster() {
                return impacts;
            }
        }
    }

    pub(super) async fn ask(&self, place: &Place) -> Findings {
        // An object that is left out may own a protected one.
        let types = if self.protect.is_empty() { place.types.clone() } else { Filter::default() };
        self.ask_with(place, types, async |survey| self.assess(survey).await).await
    }

    /// Scans `types`, and then has `assess` play the delete.
    pub(crate) async fn ask_with(
        &self,
        place: &Place,
        types: Filter,
        assess: impl AsyncFn(&mut Survey) -> Vec<Impact>,
    ) -> Findings {
        let Self { named, policy, protect, .. } = self;
        let mut survey = place.scan(types, homes(named), reaches_far(named, *policy)).await;
        let mut impacts = assess(&mut survey).await;
        // A controller with no rules may delete a protected object in any namespace.
        if !protect.is_empty()
            && !impacts
                .iter()
                .flat_map(|it| &it.unforeseen)
                .all(|it| accept::unforeseen(&self.accept, it))
        {
            let has_widened = survey.widen().await;
            survey.read_all(gate::wants).await;
            // A dump's roles and pods have been there from the start.
            if has_widened || place.source.dump().is_none() {
                impacts = assess(&mut survey).await;
            }
            impacts[0].reaches_far = true;
        }
        let mut unseen = place.gaps(survey.finish());
        let types = place.catalog.types().map(|ty| ty.current());
        let irrelevant = Vec::from_iter(
            types
                .filter(|it| {
                    !unseen.is_empty() && !impacts.iter().any(|impact| impact.rests_on(it))
                })
                .map(ToString::to_string),
        );
        unseen.retain(|gap| !irrelevant.iter().any(|name| unseen::is_about(gap, name)));
        for impact in &impacts {
            let mut gaps = protect::ungathered(place, protect, impact, &survey.cluster);
            gaps.retain(|gap| !unseen.contains(gap));
            unseen.extend(gaps);
        }
        if let Some(release) = &self.helm.release {
            survey.place(&release.kept);
        }
        // What comes back does not change the verdict, so a failure of these reads is no gap.
        survey.read_all(recreated::wants).await;
        Findings {
            cluster: survey.cluster,
            impact: impacts.remove(0),
            other_orders: impacts,
            unseen,
        }
    }
}

/// A warning or an unforeseen finalizer, and whether `--accept` takes it out of the exit status.
pub(crate) struct Judged<T> {
    pub it: T,
    pub is_accepted: bool,
}

pub(crate) struct Answer<'a> {
    pub question: &'a Question,
    pub cluster: &'a ClusterState,
    pub impact: &'a Impact,
    /// The stages that `delete` uses, or would use.
    pub stages: &'a Stages,
    /// What could not be read, and could change the answer.
    pub unseen: &'a [Error],
    pub warnings: Vec<Judged<Worded<'a>>>,
    /// Each with its threat to an object that `--protect` names.
    pub unforeseen: Vec<Judged<(&'a Unforeseen, Option<Threat>)>>,
    /// The objects that `--protect` names, and that may be deleted or wiped.
    pub protected: Vec<Node<'a>>,
    /// The objects that come back, each with the object whose controller makes it again.
    pub recreated: BTreeMap<Id, Id>,
    /// Helm's delete hooks, which are unforeseen too.
    pub hooks: Vec<Judged<&'a Hooks>>,
    /// The objects of the release that Helm leaves and the delete does not reach, each with the cause.
    pub left_by_helm: Vec<(Node<'a>, String)>,
    /// The answers for [`Helm::other_orders`].
    pub other_orders: Vec<(Version, Answer<'a>)>,
    pub is_partial_dump: bool,
    pub is_narrowed: bool,
}

impl<'a> Answer<'a> {
    pub(crate) fn new(place: &Place, question: &'a Question, findings: &'a Findings) -> Self {
        let of = |impact| Self::of_order(place, question, findings, impact);
        let versions = question.helm.other_orders.iter().map(|(version, _)| *version);
        let other_orders = versions.zip(findings.other_orders.iter().map(of)).collect();
        Self { other_orders, ..of(&findings.impact) }
    }

    fn of_order(
        place: &Place,
        question: &'a Question,
        Findings { cluster, unseen, .. }: &'a Findings,
        impact: &'a Impact,
    ) -> Self {
        let release = question.helm.release.iter();
        let kept = release.clone().flat_map(|it| &it.kept).map(|it| (it, kept_by_policy()));
        let last = release.clone().flat_map(|it| &it.last).map(|it| (it, kept_by_failure()));
        let left =
            kept.chain(last).filter_map(|(it, cause)| Some((cluster.find(&it.meta.uid)?, cause)));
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
            stages: &impact.stages,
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
            hooks: release
                .flat_map(|it| &it.hooks)
                .map(|it| Judged { is_accepted: accept::hooks(flags, it), it })
                .collect(),
            left_by_helm: left.filter(|(node, _)| impact.entry(node.id).is_none()).collect(),
            other_orders: Vec::new(),
            is_partial_dump: place.source.dump().is_some_and(Dump::is_partial),
            is_narrowed: place.types.is_narrowed(),
        }
    }

    /// The objects that have another outcome here than in `other`.
    pub(super) fn differences(&self, other: &Self) -> impl Iterator<Item = (Node<'a>, &'a Entry)> {
        let (all, other) = (self.objects().into_iter(), other.impact);
        all.filter(|(node, entry)| other.entry(node.id).map(|it| it.outcome) != Some(entry.outcome))
    }

    /// By namespace, kind and name.
    pub(super) fn objects(&self) -> Vec<(Node<'a>, &'a Entry)> {
        let entries = self.impact.entries.iter();
        let mut objects: Vec<_> = entries.map(|it| (self.cluster.graph.node(it.id), it)).collect();
        objects.sort_by_key(|(node, _)| {
            (node.namespace(), &node.resource().kind, &node.resource().group, node.name())
        });
        objects
    }
}
