//! Waits until a stage's objects are gone, and says why if they do not go.

use std::{
    io::IsTerminal,
    time::{Duration, Instant},
};

use api_types::{
    Category, Error, Result, Target,
    text::{duration, printable},
};
use common::{cli::Exit, output};
use ownership::snapshot::Seen;

use super::{PROGRESS_EVERY, Run, Stop, live::still_there, several};
use crate::{delete::rediscover, why};

/// While any of the first few objects is there, the others are not read.
const FEW: usize = 4;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A person at a terminal hears of a wait sooner than a log does.
const FIRST_PROGRESS: Duration = Duration::from_secs(3);
/// An API server that has just started can refuse reads for a moment.
const REFUSED_FOR: Duration = Duration::from_secs(5);

impl Run<'_> {
    pub(super) async fn wait(&self, mut left: Vec<Target>) -> Result<(), Stop> {
        let (start, mut refused_since) = (Instant::now(), None);
        let mut next_progress =
            if std::io::stderr().is_terminal() { FIRST_PROGRESS } else { PROGRESS_EVERY };
        loop {
            let is_late = self.time_left().is_some_and(|it| it.is_zero());
            let is_due = start.elapsed() >= next_progress;
            let is_far_from_done = !is_late && !is_due && left.len() > FEW && {
                still_there(self.place, &left[..FEW]).await.is_ok_and(|it| !it.is_empty())
            };
            if !is_far_from_done {
                let there = still_there(self.place, &left).await;
                if let Ok(there) = &there {
                    left = there.iter().map(Seen::target).collect();
                }
                let is_refused = there.as_ref().is_err_and(|error| {
                    matches!(error.kind(), Some(Category::Forbidden | Category::Unauthorized))
                });
                refused_since = is_refused.then(|| refused_since.unwrap_or_else(Instant::now));
                let is_shut_out = refused_since.is_some_and(|it| it.elapsed() >= REFUSED_FOR);
                match there {
                    Ok(there) if there.is_empty() => return Ok(()),
                    Ok(there) if is_late => return Err(self.explain(holding_up(there)).await),
                    Err(error) if is_late || is_shut_out => return Err(unconfirmed(&left, error)),
                    // A read that fails says nothing, and may well succeed the next time.
                    there if is_due => {
                        output::say(&printable(&progress(&left, there)));
                        next_progress = start.elapsed() + PROGRESS_EVERY;
                    }
                    _ => {}
                }
            }
            // The end is so noticed at most a fifth later than it comes.
            tokio::time::sleep((start.elapsed() / 5).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    /// Prints `why` for what is left when the time is up.
    async fn explain(&self, left: Vec<Seen>) -> Stop {
        let objects = several(&Vec::from_iter(left.iter().map(Seen::target)));
        let print = async {
            let place = rediscover(self.place).await?;
            self.printer.tell("")?;
            let asked = why::Asked::after(self.timeout / 2, self.printer.style);
            why::explain(self.program, &place, left, asked).await?;
            self.printer.tell("")
        };
        let hint = match self.is_for_a_person() {
            true => print.await.err().map(|it| format!(" The cause could not be found: {it}.")),
            false => Some(" `why` tells the cause.".into()),
        };
        let (timeout, hint) = (duration(self.timeout), hint.unwrap_or_default());
        let text =
            format!("The --timeout of {timeout} ran out while it waited for {objects}.{hint}");
        Stop(Exit::Failed, text)
    }
}

/// What has not been deleted yet only waits for what has.
fn holding_up(mut left: Vec<Seen>) -> Vec<Seen> {
    if left.iter().any(|it| it.meta.is_deleting()) {
        left.retain(|it| it.meta.is_deleting());
    }
    left
}

fn progress(left: &[Target], there: Result<Vec<Seen>>) -> String {
    match there.map(holding_up) {
        Ok(there) => {
            let objects = several(&Vec::from_iter(there.iter().map(Seen::target)));
            match there.first().map(|it| it.meta.finalizers.join(", ")).unwrap_or_default() {
                finalizers if finalizers.is_empty() => format!("Waiting for {objects}."),
                finalizers => format!("Waiting for {objects} ({finalizers})."),
            }
        }
        Err(error) => format!("Waiting for {}. The last read failed: {error}", several(left)),
    }
}

/// A delete can take the user's own rights along, as that of their namespace does.
fn unconfirmed(left: &[Target], error: Error) -> Stop {
    error.context(format!("it cannot be seen whether {} went", several(left))).into()
}
