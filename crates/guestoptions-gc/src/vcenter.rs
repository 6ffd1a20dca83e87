//! Asks vCenter which hardware versions there are and what each supports, and remembers the last
//! result of every question.
//!
//! It asks one question at a time, apart from the workers: a reply takes megabytes while it is
//! parsed, and a vCenter that hangs must not hold up clean-up that does not need it.
//!
//! A cluster that has no usable host answers with nothing, or with less than it has. So what an
//! answer leaves out is *confirmed* only when the question, asked again after `--grace`, still leaves
//! it out. A failure, or an answer that leaves out more, starts that wait again.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use api_client::Backoff;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{answer::Answer, guest_name, snapshot::Report};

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

impl Reply {
    /// Whether it has everything that an earlier reply had.
    fn covers(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Options(now), Self::Options(earlier)) => {
                (now.found || !earlier.found)
                    && earlier.offers.keys().all(|name| now.offers.contains_key(name))
            }
            (Self::Versions(now), Self::Versions(earlier)) => now.is_superset(earlier),
            _ => false,
        }
    }
}

type Outcome<T> = Result<T, String>;

pub struct Vcenter {
    pub client: vsphere::Client,
    refresh: Duration,
    grace: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    asked: BTreeMap<Question, Asked>,
    down: bool,
}

struct Asked {
    outcome: Outcome<Reply>,
    /// Since when every answer has left out all that this one leaves out.
    since: Instant,
    is_confirmed: bool,
    due: Instant,
    retries: Backoff,
}

impl Asked {
    /// The state of a question that was sent at `sent`, and has had its outcome at `now`.
    fn after(
        before: Option<Self>,
        outcome: Outcome<Reply>,
        [sent, now]: [Instant; 2],
        [refresh, grace]: [Duration; 2],
    ) -> Self {
        let steady_since = before.as_ref().and_then(|before| match (&before.outcome, &outcome) {
            (Ok(earlier), Ok(reply)) if reply.covers(earlier) => Some(before.since),
            _ => None,
        });
        let is_confirmed = steady_since.is_some_and(|since| sent - since >= grace);
        let since = steady_since.unwrap_or(now);
        let mut retries = match before {
            Some(before) if before.outcome.is_err() => before.retries,
            _ => Backoff::new(FIRST_RETRY, LONGEST_RETRY),
        };
        let delay = match outcome {
            Err(_) => retries.delay(),
            Ok(_) if is_confirmed => refresh,
            Ok(_) => grace.saturating_sub(now - since),
        };
        Self { outcome, since, is_confirmed, due: now + delay.min(refresh), retries }
    }
}

impl Vcenter {
    pub fn new(client: vsphere::Client, refresh: Duration, grace: Duration) -> Self {
        Self { client, refresh, grace, state: Mutex::default() }
    }

    /// The answer to a question about a hardware version, and whether it is confirmed.
    pub fn options(&self, question: &Question) -> Option<Outcome<(Arc<Answer>, bool)>> {
        match self.outcome(question)? {
            (Ok(Reply::Options(answer)), is_confirmed) => Some(Ok((answer, is_confirmed))),
            (outcome, _) => outcome.err().map(Err),
        }
    }

    /// The result of a question about a cluster.
    pub fn report(&self, question: &Question) -> Report {
        match self.outcome(question) {
            Some((Ok(Reply::Versions(versions)), is_confirmed)) => {
                Report::Versions { versions, is_confirmed }
            }
            Some((Err(why), _)) => Report::Failed(why),
            _ => Report::NotAskedYet,
        }
    }

    pub fn was_asked(&self, question: &Question) -> bool {
        self.state.lock().asked.contains_key(question)
    }

    fn outcome(&self, question: &Question) -> Option<(Outcome<Reply>, bool)> {
        self.state.lock().asked.get(question).map(|it| (it.outcome.clone(), it.is_confirmed))
    }

    /// Whether the last question met an outage, so that nobody should wait for the others.
    pub fn is_down(&self) -> bool {
        self.state.lock().down
    }

    /// Forgets all other questions, and picks the most overdue of these. New ones come first.
    pub fn next(&self, open: Vec<Question>) -> Option<Question> {
        let mut state = self.state.lock();
        let wanted = BTreeSet::from_iter(&open);
        state.asked.retain(|question, _| wanted.contains(question));
        let due = |question: &Question| state.asked.get(question).map(|asked| asked.due);
        open.into_iter().min_by_key(due).filter(|first| due(first) <= Some(Instant::now()))
    }

    /// Returns whether the outcome is news.
    pub async fn ask(&self, question: Question) -> bool {
        let Question { cluster, hardware_version, .. } = &question;
        let sent = Instant::now();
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
        // Most clusters give the same answer, and one copy of it is enough.
        let same = state.asked.values().map(|asked| &asked.outcome).find(|it| **it == outcome);
        let outcome = same.cloned().unwrap_or(outcome);
        let before = state.asked.remove(&question);
        let known = before.as_ref().map(|it| (it.outcome.clone(), it.is_confirmed));
        let asked =
            Asked::after(before, outcome, [sent, Instant::now()], [self.refresh, self.grace]);
        let is_news = known != Some((asked.outcome.clone(), asked.is_confirmed));
        state.asked.insert(question, asked);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays answers, each given as its minute and one letter for each name in it, or `!` for a
    /// failure. Returns whether the last is confirmed, and the minute of the next question.
    fn play(answers: &[(u64, &str)]) -> (bool, u64) {
        let (start, minutes) = (Instant::now(), |count| Duration::from_secs(60 * count));
        let last = answers.iter().fold(None, |before, &(minute, names)| {
            let reply = Reply::Versions(Arc::new(names.chars().map(String::from).collect()));
            let outcome = if names == "!" { Err(String::new()) } else { Ok(reply) };
            let at = start + minutes(minute);
            Some(Asked::after(before, outcome, [at, at], [minutes(10), minutes(5)]))
        });
        last.map(|it| (it.is_confirmed, (it.due - start).as_secs() / 60)).unwrap()
    }

    #[test]
    fn only_a_second_answer_after_the_grace_period_confirms_an_absence() {
        assert_eq!(play(&[(0, "")]), (false, 5));
        assert_eq!(play(&[(0, ""), (4, "")]), (false, 5));
        assert_eq!(play(&[(0, ""), (5, "")]), (true, 15));
        assert_eq!(play(&[(0, "ab"), (5, "ab"), (15, "a")]), (false, 20));
        assert_eq!(play(&[(0, "ab"), (5, "a"), (10, "a")]), (true, 20));
        assert_eq!(play(&[(0, "a"), (5, "ab")]), (true, 15), "c was in neither");
        assert_eq!(play(&[(0, "a"), (5, "b")]), (false, 10));
        assert_eq!(play(&[(0, ""), (5, "!"), (30, "")]), (false, 35));
    }
}
