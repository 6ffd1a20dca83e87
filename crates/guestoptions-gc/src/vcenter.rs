//! Asks vCenter about hardware versions, and remembers the last result for each.
//!
//! It asks one question at a time, apart from the workers: a reply takes megabytes while it is
//! parsed, and a vCenter that hangs must not hold up clean-up that does not need it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use common::Backoff;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::answer::Answer;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// A result holds for this very question: a new object or another cluster is asked afresh.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub uid: String,
    pub cluster: String,
    pub hardware_version: String,
}

pub type Outcome = Result<Arc<Answer>, String>;

pub struct Vcenter {
    pub client: vsphere::Client,
    refresh: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    asked: BTreeMap<Question, Asked>,
    down: bool,
}

struct Asked {
    outcome: Outcome,
    due: Instant,
    retries: Backoff,
}

impl Vcenter {
    pub fn new(client: vsphere::Client, refresh: Duration) -> Self {
        Self { client, refresh, state: Mutex::default() }
    }

    pub fn outcome(&self, question: &Question) -> Option<Outcome> {
        self.state.lock().asked.get(question).map(|asked| asked.outcome.clone())
    }

    /// Whether the last question met an outage, so that nobody should wait for the others.
    pub fn is_down(&self) -> bool {
        self.state.lock().down
    }

    /// Forgets all other questions, and picks the most overdue of these. New ones come first.
    pub fn next(&self, open: Vec<Question>) -> Option<Question> {
        let mut state = self.state.lock();
        state.asked.retain(|question, _| open.contains(question));
        let due = |question: &Question| state.asked.get(question).map(|asked| asked.due);
        open.into_iter().min_by_key(due).filter(|first| due(first) <= Some(Instant::now()))
    }

    /// Returns whether the outcome is news.
    pub async fn ask(&self, question: Question) -> bool {
        let reply = self.client.config_option(&question.cluster, &question.hardware_version).await;
        let mut state = self.state.lock();
        state.down = reply.as_ref().is_err_and(vsphere::Error::is_outage);
        let outcome = match reply {
            Ok(option) => Ok(Arc::new(option.map(Answer::from).unwrap_or_default())),
            Err(error) => Err(format!("asking cluster {}: {error}", question.cluster)),
        };
        let before = state.asked.remove(&question);
        let is_news = before.as_ref().is_none_or(|before| before.outcome != outcome);
        let mut retries = match before {
            Some(before) if before.outcome.is_err() => before.retries,
            _ => Backoff::new(FIRST_RETRY, LONGEST_RETRY),
        };
        let delay = if outcome.is_ok() { self.refresh } else { retries.delay().min(self.refresh) };
        state.asked.insert(question, Asked { outcome, due: Instant::now() + delay, retries });
        is_news
    }
}
