//! Lets the steps that rest on a list of every type share one reading of those lists. The reading
//! starts after each of them has asked, as safety rule 2 demands.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use api_types::{Name, Query, Result};
use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::{
    Stop,
    facts::{Clusters, READS_AT_ONCE, judge},
};
use crate::Fact;

/// A reading waits this long for another step to join, and at most this many times.
const GATHER: (Duration, usize) = (Duration::from_millis(200), 10);

#[derive(Default)]
pub(super) struct Scans {
    waiting: Mutex<Vec<Weak<Question>>>,
    /// Held by the step that reads for all.
    turn: tokio::sync::Mutex<()>,
}

/// One step's facts, each of which holds of a list if it holds of every page.
struct Question {
    facts: Vec<Fact>,
    answer: SetOnce<Result<(), Stop>>,
}

impl Question {
    /// The first answer stands.
    fn settle(&self, answer: Result<(), Stop>) {
        let _ = self.answer.set(answer);
    }

    fn is_open(&self) -> bool {
        !self.answer.initialized()
    }
}

impl Scans {
    pub(super) async fn verify(
        &self,
        facts: Vec<Fact>,
        clusters: Clusters<'_>,
    ) -> Result<(), Stop> {
        let own = Arc::new(Question { facts, answer: SetOnce::new() });
        self.waiting.lock().push(Arc::downgrade(&own));
        // If the reader is cancelled, its questions stay open and the next one starts anew.
        tokio::select! {
            biased;
            _ = own.answer.wait() => {}
            _turn = self.turn.lock() => answer(&self.gather().await, clusters).await,
        }
        own.answer.wait().await.clone()
    }

    async fn gather(&self) -> Vec<Arc<Question>> {
        let mut questions = self.open_questions();
        for _ in 0..GATHER.1 {
            tokio::time::sleep(GATHER.0).await;
            if std::mem::replace(&mut questions, self.open_questions()).len() == questions.len() {
                break;
            }
        }
        questions
    }

    fn open_questions(&self) -> Vec<Arc<Question>> {
        let mut waiting = self.waiting.lock();
        waiting.retain(|question| question.upgrade().is_some_and(|it| it.is_open()));
        waiting.iter().filter_map(Weak::upgrade).collect()
    }
}

async fn answer(questions: &[Arc<Question>], clusters: Clusters<'_>) {
    let mut lists = HashMap::<_, Vec<_>>::new();
    for question in questions {
        for fact in &question.facts {
            lists.entry((&fact.cluster, &fact.query)).or_default().push((&**question, fact));
        }
    }
    let reads = lists.iter().map(|(list, facts)| {
        async move {
            if let Err(error) = read(*list, facts, clusters).await {
                facts.iter().for_each(|(question, _)| question.settle(Err(error.clone().into())));
            }
        }
        .boxed()
    });
    stream::iter(Vec::from_iter(reads)).buffer_unordered(READS_AT_ONCE).collect::<()>().await;
    questions.iter().for_each(|question| question.settle(Ok(())));
}

/// Fails each question that this list refutes. It stops early only once all have failed.
async fn read(
    (cluster, query): (&Option<Name>, &Query),
    facts: &[(&Question, &Fact)],
    clusters: Clusters<'_>,
) -> Result<()> {
    let cluster = clusters(cluster)?;
    cluster.ensure_exhaustive(query).await?;
    let mut pages = cluster.pages(query);
    while facts.iter().any(|(question, _)| question.is_open())
        && let Some(page) = pages.next().await?
    {
        for (question, fact) in facts.iter().filter(|(question, _)| question.is_open()) {
            if let Err(stop) = judge(fact, &page.items) {
                question.settle(Err(stop));
            }
        }
    }
    Ok(())
}
