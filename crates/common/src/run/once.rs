//! Runs a controller once instead of for ever: `plan`, `uninstall`, and the like.

mod lines;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use api_client::{Cluster, Need, Task};
use api_types::{Category, Error, Result, text::count};
use futures::{StreamExt, stream};
use lines::{Kinds, describe};
pub use lines::{Line, Printout};
use parking_lot::Mutex;
use tracing::Instrument;

use super::{
    Context, Controller, Mode,
    engine::{self, Engine},
    memory::Ending,
    serve::{identity, stop_signal},
};
use crate::{
    args::WriteArgs,
    output::{self, Exit, Printer},
    write::WritePermit,
};

/// How often a key that makes no headway is tried before it is given up.
const TRIES: u32 = 6;

/// A started controller, whose keys the caller drives.
pub struct Once<C: Controller> {
    engine: Arc<Engine<C>>,
    concurrency: usize,
    /// Why the first key that the latest [`Once::apply`] left unfinished was so.
    obstacle: Mutex<Option<String>>,
    kinds: Mutex<Kinds>,
}

/// What [`Once::apply`] achieved.
#[derive(Debug, Default)]
pub struct Applied {
    pub writes: usize,
    /// Keys that failed, kept conflicting, or met the brake.
    pub unfinished: usize,
    pub interrupted: bool,
}

impl<C: Controller> Once<C> {
    /// Makes the controller with `start`, and waits for its first lists.
    pub async fn new(
        cluster: Cluster,
        mode: Mode,
        release: &str,
        write: &WriteArgs,
        start: impl AsyncFnOnce(Context<C::Key>) -> Result<C>,
    ) -> Result<Self> {
        let context = Context::new(
            C::ABOUT,
            mode,
            write.is_dry_run(),
            cluster,
            release,
            WritePermit::unelected(),
        );
        let controller = start(context.clone()).await?;
        context.sources.settled().await;
        let engine = Engine::new(controller, context, &identity(), write);
        let (obstacle, kinds) = Default::default();
        Ok(Self { engine, concurrency: write.concurrency.into(), obstacle, kinds })
    }

    pub fn controller(&self) -> &C {
        &self.engine.controller
    }

    /// Plans the keys and writes nothing. Also returns how many could not be planned in full.
    pub async fn lines(&self, keys: Vec<C::Key>) -> (Vec<Line>, usize) {
        let plan = async |key: C::Key| {
            let planning = Task::contain(engine::plan(self.controller(), &key));
            (planning.instrument(tracing::error_span!("plan", %key)).await, key)
        };
        let mut plans = stream::iter(keys).map(plan).buffered(self.concurrency);
        let (mut lines, mut failed) = (Vec::new(), 0);
        while let Some((plan, key)) = plans.next().await {
            match plan {
                Ok(plan) => {
                    failed += usize::from(plan.incomplete);
                    self.kinds.lock().extend(plan.steps.iter().map(|step| {
                        let it = &step.target.resource;
                        (it.to_string(), output::name(&it.api_version(), &it.kind, ""))
                    }));
                    lines.extend(describe(&key.to_string(), plan));
                }
                Err(error) => {
                    tracing::warn!(%key, reason = error.category, "cannot plan: {error}");
                    failed += 1;
                }
            }
        }
        (lines, failed)
    }

    /// Adds what [`Once::lines`] gave to a printout.
    pub fn show(&self, lines: &[Line], printout: &mut Printout) -> Result<()> {
        printout.add(lines, &self.kinds.lock())
    }

    /// Plans the keys and prints the plan, holding little of it at a time. Returns how many writes
    /// it has, and how many keys could not be planned in full.
    pub async fn print_plan(&self, keys: &[C::Key], printer: Printer) -> Result<(usize, usize)> {
        let (mut printout, mut writes, mut failed) = (Printout::new(printer), 0, 0);
        for keys in keys.chunks(output::LINES_AT_ONCE) {
            let (lines, unplanned) = self.lines(keys.into()).await;
            self.show(&lines, &mut printout)?;
            writes += lines.iter().filter(|line| line.is_write).count();
            failed += unplanned;
        }
        printout.finish().map(|()| (writes, failed))
    }

    /// Reconciles each key until its plan is done. A signal lets the writes in flight finish.
    pub async fn apply(&self, keys: Vec<C::Key>) -> Result<Applied> {
        let permit = &self.engine.context.permit;
        self.obstacle.lock().take();
        let (stop, stopped) = (stop_signal()?, permit.clone());
        let _stop = Task::spawn(async move {
            stop.await;
            stopped.stop();
        });
        let keys = stream::iter(keys).take_while(|_| std::future::ready(permit.is_open()));
        let mut results = keys.map(|key| self.settle(key)).buffer_unordered(self.concurrency);
        let mut applied = Applied::default();
        while let Some((writes, finished)) = results.next().await {
            applied.writes += writes;
            applied.unfinished += usize::from(!finished);
        }
        Ok(Applied { interrupted: !permit.is_open(), ..applied })
    }

    /// The first key that [`Once::apply`] left unfinished, and why.
    pub fn first_obstacle(&self) -> String {
        self.obstacle.lock().clone().unwrap_or_else(|| "the cluster keeps changing".into())
    }

    /// Runs `work` unless SIGTERM or SIGINT comes first. Once [`Once::apply`] has run, those
    /// signals no longer end the process by themselves.
    pub async fn interruptible<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            result = work => result,
            () = stop_signal()? => Err(Error::new("Interrupted", "interrupted; it is safe to run this again")),
        }
    }

    /// Returns the number of writes, and whether the plan was done in the end.
    async fn settle(&self, key: C::Key) -> (usize, bool) {
        let (mut writes, mut tries) = (0, 0);
        let cause = loop {
            let report = self.engine.reconcile(&key).await;
            (writes, tries) = (writes + report.done, tries + 1);
            match report.ending {
                Ending::Done => return (writes, true),
                Ending::Braked => break "--max-deletes is reached".into(),
                // The server has said no, and will say so again.
                Ending::Failed(Error { code: Some(400..429), message, .. }) => break message,
                Ending::Failed(error) if tries == TRIES => break error.message,
                Ending::Stale(why) if tries == TRIES => {
                    let cause = format!("gave up after {TRIES} tries: {why}");
                    tracing::warn!(%key, reason = "Conflict", "{cause}");
                    break cause;
                }
                Ending::Stale(_) | Ending::Failed(_) => tokio::select! {
                    () = tokio::time::sleep(report.again_in.unwrap_or_default()) => {}
                    () = self.engine.context.permit.closed() => break "interrupted".into(),
                },
            }
        };
        self.obstacle.lock().get_or_insert_with(|| format!("{key}: {cause}"));
        (writes, false)
    }

    /// Call it last: it lets the controller stop and the Events go out.
    pub async fn finish(&self) {
        self.engine.finish().await;
    }

    fn keys(&self) -> Vec<C::Key> {
        BTreeSet::from_iter(self.controller().keys()).into_iter().collect()
    }

    /// What could not be read. It has been logged already.
    fn unseen(&self, need: Need) -> Vec<Error> {
        let failures = self.engine.context.sources.failures().into_iter();
        failures.filter(|(of, _)| *of == need).map(|(_, error)| error).collect()
    }

    /// The `plan` command.
    pub(crate) async fn plan(&self, printer: Printer) -> Result<Exit> {
        if let Some(error) = self.unseen(Need::Required).first() {
            return Err(Error::new("Incomplete", format!("cannot plan: {error}")));
        }
        let printed = self.print_plan(&self.keys(), printer).await;
        self.finish().await;
        let (_, failed) = printed?;
        let complete = failed == 0 && !self.unseen(Need::Expected).iter().any(hides_objects);
        Ok(if complete { Exit::Success } else { Exit::Failed })
    }

    /// The `uninstall` command. It goes round until a round finds nothing left to do.
    pub(crate) async fn uninstall(&self) -> Result<Exit> {
        let unseen = [self.unseen(Need::Required), self.unseen(Need::Expected)].concat();
        let (mut writes, dry_run) = (0, self.engine.writer.dry_run);
        let mut complete = false;
        for _ in 0..TRIES {
            let round = self.apply(self.keys()).await?;
            writes += round.writes;
            if round.writes == 0 || round.interrupted || dry_run {
                complete = round.unfinished == 0 && !round.interrupted;
                break;
            }
            // Let the watches bring our writes in.
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        self.finish().await;
        let gap = unseen.into_iter().find(hides_objects);
        if !complete || gap.is_some() {
            let cause = match gap {
                Some(error) => error.message,
                None if !self.engine.context.permit.is_open() => "interrupted".into(),
                None => self.first_obstacle(),
            };
            let message = format!(
                "not finished after {}, and it is safe to run this again: {cause}",
                count(writes, "write")
            );
            return Err(Error::new("Incomplete", message));
        }
        output::print(&match dry_run {
            true => format!("Would send {}.\n", count(writes, "write")),
            false => format!(
                "Sent {}. Nothing of {} is left in its scope.\n",
                count(writes, "write"),
                C::ABOUT.name
            ),
        })?;
        Ok(Exit::Success)
    }
}

/// A type that is not installed has no objects to miss.
fn hides_objects(error: &Error) -> bool {
    !error.is(Category::NotServed)
}
