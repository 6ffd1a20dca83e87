//! Whom each doubtful reference names. What the scan saw was read live; what it missed is asked for
//! by name.

use std::{collections::HashMap, sync::Arc};

use api_types::OwnerRef;
use futures::{FutureExt, StreamExt, stream};
use ownership::{
    catalog::Catalog,
    graph::{Graph, Id, Node},
    snapshot::{Owner, Seen, Snapshot},
};

use crate::Auditor;
use reader::{
    Child, Source,
    dump::not_gathered,
    lookup::{self, LOOKUPS_AT_ONCE},
};

/// So many answers are held whole at a time.
const BATCH: usize = 1024;

/// A reference, and the namespace of the objects that hold it, by their numbers in the graph.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    Scanned {
        reference: u32,
        namespace: u32,
    },
    /// The object has been given this reference since the scan.
    New {
        reference: Box<OwnerRef>,
        namespace: u32,
    },
}

impl Question {
    pub(crate) fn new(holder: Node<'_>, reference: &OwnerRef) -> Self {
        let namespace = holder.namespace_id();
        match holder.graph().reference_id(reference) {
            Some(reference) => Self::Scanned { reference, namespace },
            None => Self::New { reference: reference.clone().into(), namespace },
        }
    }

    fn parts<'a>(&'a self, graph: &'a Graph) -> (&'a str, &'a OwnerRef) {
        match self {
            Self::Scanned { reference, namespace } => {
                (graph.namespace(*namespace), graph.reference(*reference))
            }
            Self::New { reference, namespace } => (graph.namespace(*namespace), reference),
        }
    }
}

enum Answer {
    Whole(Owner),
    /// It is about an object that is just as [`Owners::everything`] has it.
    Scanned(fn(Arc<Seen>) -> Owner, Id),
}

pub(crate) struct Owners {
    pub catalog: Arc<Catalog>,
    /// What is in scope.
    pub graph: Arc<Graph>,
    /// Everything, scanned only if the scope is narrower and a question needs it.
    pub wide: Option<Arc<Graph>>,
    /// Only for the references whose owner is not in `graph`.
    answers: HashMap<Question, Answer>,
}

impl Owners {
    pub(crate) fn new(catalog: Arc<Catalog>, graph: Arc<Graph>) -> Self {
        Self { catalog, graph, wide: None, answers: HashMap::new() }
    }

    pub(crate) fn everything(&self) -> &Arc<Graph> {
        self.wide.as_ref().unwrap_or(&self.graph)
    }

    pub(crate) fn of(&self, holder: Node<'_>, reference: &OwnerRef) -> Owner {
        if let Some(owner) = self.graph.owner(&self.catalog, holder.namespace(), reference) {
            return Owner::There(owner.seen().into());
        }
        match self.answers.get(&Question::new(holder, reference)) {
            Some(Answer::Whole(owner)) => owner.clone(),
            Some(Answer::Scanned(owner, id)) => owner(self.everything().node(*id).seen().into()),
            None => Owner::Unasked,
        }
    }

    /// `node` is the child as the scan saw it.
    pub(crate) fn snapshot(&self, node: Node<'_>, child: &Child) -> Snapshot {
        child.snapshot(|reference| (self.catalog.verdict(reference), self.of(node, reference)))
    }

    /// Whether any look-up has found no owner, or has failed.
    pub(crate) fn has_answer(&self, is_it: impl Fn(&Owner) -> bool) -> bool {
        self.answers.values().any(|answer| matches!(answer, Answer::Whole(owner) if is_it(owner)))
    }

    /// For a reference that has missed its owner, so that [`Owners::everything`] stays as it is now.
    fn condensed(&self, owner: Owner) -> Answer {
        let (variant, Seen { resource, meta }): (fn(_) -> _, _) = match &owner {
            Owner::Namesake(found) => (Owner::Namesake, &**found),
            Owner::Elsewhere(found) => (Owner::Elsewhere, &**found),
            _ => return Answer::Whole(owner),
        };
        let is_it = |node: &Node<'_>| node.resource() == resource && node.is_as(meta);
        let node = self.everything().with_uid(&meta.uid).find(is_it);
        node.map_or(Answer::Whole(owner), |node| Answer::Scanned(variant, node.id))
    }
}

impl Auditor<'_> {
    /// Answers those of the questions that neither the scan nor an earlier look-up has.
    pub(crate) async fn look_up(&mut self, mut questions: Vec<Question>) {
        let (source, Owners { catalog, graph, answers, .. }) = (self.source.clone(), &self.owners);
        let (catalog, graph) = (catalog.clone(), graph.clone());
        questions.retain(|question| {
            let (namespace, reference) = question.parts(&graph);
            !answers.contains_key(question) && graph.owner(&catalog, namespace, reference).is_none()
        });
        self.owners.answers.reserve(questions.len());
        for (number, batch) in questions.chunks(BATCH).enumerate() {
            self.progress.start("looking owners up", questions.len());
            self.progress.advance(number * BATCH);
            let ask = |place: usize| {
                let (source, catalog, asked) = (&source, &catalog, batch[place].parts(&graph));
                async move { (place, ask(source, catalog, asked).await) }.boxed()
            };
            // All answers first: a look-up left half done would block a later read that shares its request.
            let answers = stream::iter(0..batch.len()).map(ask).buffer_unordered(LOOKUPS_AT_ONCE);
            let answers: Vec<_> = answers.inspect(|_| self.progress.advance(1)).collect().await;
            for (place, owner) in answers {
                let answer = self.complete(owner, &batch[place].parts(&graph).1.uid).await;
                self.owners.answers.insert(batch[place].clone(), answer);
            }
        }
    }

    /// Where the owner is not in its place, looks for the object that has its UID.
    async fn complete(&mut self, owner: Owner, uid: &str) -> Answer {
        if self.source.dump().is_some() {
            self.widen().await;
            return self.owners.condensed(owner);
        }
        if !owner.is_missed() {
            return Answer::Whole(owner);
        }
        self.widen().await;
        let Owners { catalog, .. } = &self.owners;
        let found = match self.owners.everything().original(catalog, uid).map(Node::seen) {
            Some(found) => lookup::elsewhere(&self.source, &found).await,
            None => None,
        };
        self.owners.condensed(owner.or_found(found))
    }
}

async fn ask(
    source: &Source,
    catalog: &Catalog,
    (namespace, reference): (&str, &OwnerRef),
) -> Owner {
    match source {
        Source::Live(_) => lookup::owner(source, catalog, namespace, reference).await,
        Source::Dump(dump) => match dump.graph.link(catalog, namespace, reference).owner {
            Owner::Unknown(_) => Owner::Unknown(not_gathered(&reference.kind).into()),
            owner => owner,
        },
    }
}
