//! Asks vCenter which hardware versions there are and what each supports, and remembers the last
//! result of every question.
//!
//! It asks one question at a time, apart from the workers: a reply takes megabytes while it is
//! parsed, and a vCenter that hangs must not hold up clean-up that does not need it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use common::Backoff;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{answer::Answer, guest_name};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// A result holds for this very question: a new object or another cluster is asked afresh.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub uid: String,
    pub cluster: String,
    /// Without one, it asks for the cluster's hardware versions.
    pub hardware_version: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
enum Reply {
    Options(Arc<Answer>),
    Versions(Arc<BTreeSet<String>>),
}

type Outcome<T> = Result<T, String>;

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
    outcome: Outcome<Reply>,
    due: Instant,
    retries: Backoff,
}

impl Vcenter {
    pub fn new(client: vsphere::Client, refresh: Duration) -> Self {
        Self { client, refresh, state: Mutex::default() }
    }

    /// The result of a question about a hardware version.
    pub fn options(&self, question: &Question) -> Option<Outcome<Arc<Answer>>> {
        match self.state.lock().asked.get(question)?.outcome.clone() {
            Ok(Reply::Options(answer)) => Some(Ok(answer)),
            outcome => outcome.err().map(Err),
        }
    }

    /// The result of a question about a cluster.
    pub fn versions(&self, question: &Question) -> Option<Outcome<Arc<BTreeSet<String>>>> {
        match self.state.lock().asked.get(question)?.outcome.clone() {
            Ok(Reply::Versions(versions)) => Some(Ok(versions)),
            outcome => outcome.err().map(Err),
        }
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
        let Question { cluster, hardware_version, .. } = &question;
        let (about, reply) = match hardware_version {
            Some(version) => {
                let option = self.client.config_option(cluster, version).await;
                let answer = option.map(|option| option.map(Answer::from).unwrap_or_default());
                (
                    format!("about {version} (QueryConfigOptionEx)"),
                    answer.map(|it| Reply::Options(it.into())),
                )
            }
            None => {
                let versions = self.client.hardware_versions(cluster).await;
                let about = "for its hardware versions (QueryConfigOptionDescriptor)".into();
                (
                    about,
                    versions.map(|all| {
                        Reply::Versions(Arc::new(
                            all.into_iter().filter(|it| is_name(it)).collect(),
                        ))
                    }),
                )
            }
        };
        let mut state = self.state.lock();
        state.down = reply.as_ref().is_err_and(vsphere::Error::is_outage);
        let outcome = reply.map_err(|error| format!("asking cluster {cluster} {about}: {error}"));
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

/// A ConfigOptions is named after its hardware version.
fn is_name(version: &str) -> bool {
    let is_name = guest_name(version).is_some_and(|name| name == version);
    if !is_name {
        tracing::warn!(
            reason = "InvalidVersion",
            "skipping the hardware version {version:?}, which is no valid name"
        );
    }
    is_name
}
