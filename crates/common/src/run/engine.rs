//! One reconcile: observe, plan, carry out, and say what is new.

use std::{collections::HashSet, sync::Arc, time::Duration};

use api_client::{Cluster, Task};
use api_types::{Category, Error, Name, Result};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::{
    Context, Controller, Key, Mode, Performed,
    memory::{Ending, Memory},
};
use crate::{
    Note, Plan, Step,
    args::WriteArgs,
    metrics::SHARED,
    write::{Access, Braked, Events, Stop, Writer},
};

/// A last resort: every request has a shorter time-out of its own.
const OBSERVE_TIMEOUT: Duration = Duration::from_secs(300);

/// For how long a count of the tenants is used, as making one goes through every key.
const RECOUNT: Duration = Duration::from_secs(5);

/// What came of one reconcile.
pub struct Report {
    pub ending: Ending,
    /// How many steps were done.
    pub done: usize,
    /// When the key should run again although nothing has changed.
    pub again_in: Option<Duration>,
}

pub struct Engine<C: Controller> {
    pub controller: C,
    pub context: Context<C::Key>,
    pub writer: Writer,
    pub memory: Memory,
    tenants: Mutex<Option<(usize, Instant)>>,
}

impl<C: Controller> Engine<C> {
    pub fn new(
        controller: C,
        context: Context<C::Key>,
        identity: &str,
        args: &WriteArgs,
    ) -> Arc<Self> {
        let events = Events::start(&context.cluster, C::ABOUT.name, identity);
        let writer = Writer::new(&context.cluster, context.permit.clone(), events, args);
        Arc::new(Self {
            controller,
            context,
            writer,
            memory: Memory::default(),
            tenants: Mutex::default(),
        })
    }

    pub async fn reconcile(&self, key: &C::Key) -> Report {
        let _timer = SHARED.reconcile_duration.start_timer();
        let work = async {
            let attempt =
                async { Ok(self.carry_out(key, plan(&self.controller, key).await?).await) };
            let mut report = Task::contain(attempt).await.unwrap_or_else(|error| {
                // Without a plan nothing is known, so the notes of the last one stand.
                let message = format!("cannot plan, and will try again: {}", error.category);
                let note = [Note::warning(key, error.category, message)];
                if !self.memory.news(key, &note, false).is_empty() {
                    tracing::warn!(reason = error.category, "will try again: {error}");
                }
                Report { ending: Ending::Failed(error), done: 0, again_in: None }
            });
            let outcome = match &report.ending {
                Ending::Done | Ending::Braked => "ok",
                Ending::Stale(_) => "stale",
                Ending::Failed(error) if error.is(Category::Panic) => "panic",
                Ending::Failed(_) => "error",
            };
            SHARED.reconciles.with_label_values(&[outcome]).inc();
            report.again_in = self.memory.back_off(key, &report.ending).or(report.again_in);
            report
        };
        work.instrument(tracing::error_span!("reconcile", %key)).await
    }

    async fn carry_out(&self, key: &C::Key, plan: Plan<C::Effect>) -> Report {
        let Plan { mut steps, mut notes, mut wake, .. } = plan;
        self.tell(key, &notes, false);
        let (done, stop) = self.writer.carry_out(&mut steps, &Helper { engine: self, key }).await;
        if self.writer.dry_run {
            notes.extend(steps.iter().map(rehearsal));
        }
        let ending = match stop.zip(steps.get(done)) {
            None => Ending::Done,
            Some((Stop::Stale(why), _)) => {
                tracing::debug!("looking again: {why}");
                Ending::Stale(why)
            }
            Some((Stop::Braked(Braked { delay, is_share }), step)) => {
                wake = Some(wake.map_or(delay, |wake| wake.min(delay)));
                let cause = match is_share {
                    true => format!(
                        "{} has had its share of --max-deletes for the last ten minutes",
                        key.tenant()
                    ),
                    false => "--max-deletes is reached for the last ten minutes".into(),
                };
                notes.push(complaint(step, "DeleteBraked", &cause));
                Ending::Braked
            }
            Some((Stop::Failed(error), step)) => {
                let advice =
                    step.if_refused.filter(|_| matches!(error.code, Some(400 | 403 | 422)));
                let advice = advice.or_else(|| self.controller.advice(&error));
                let cause = advice.map_or(error.to_string(), |advice| format!("{advice}: {error}"));
                notes.push(complaint(step, error.category, &cause));
                Ending::Failed(error)
            }
        };
        if self.memory.has_stalled(key, &ending, done)
            && let (Ending::Stale(why), Some(step)) = (&ending, steps.first())
        {
            let cause = format!("every try has had to be planned again: {why}");
            notes.push(complaint(step, "NoProgress", &cause));
        }
        self.tell(key, &notes, !matches!(ending, Ending::Stale(_)));
        Report { ending, done, again_in: wake }
    }

    fn tell(&self, key: &C::Key, notes: &[Note], complete: bool) {
        for note in self.memory.news(key, notes, complete) {
            let Note { subject: object, reason, message, warning, event } = note;
            if *warning {
                tracing::warn!(object, reason, "{message}");
            } else {
                tracing::info!(object, reason, "{message}");
            }
            if let Some(on) = event.as_ref().filter(|_| !self.writer.dry_run) {
                self.writer.events.publish(on, *warning, reason, message);
            }
        }
    }

    /// Lets the controller and the Events finish, after the last write.
    pub async fn finish(&self) {
        let stop = tokio::time::timeout(Duration::from_secs(5), self.controller.stop());
        let _ = tokio::join!(stop, self.writer.events.flush());
    }
}

pub async fn plan<C: Controller>(controller: &C, key: &C::Key) -> Result<Plan<C::Effect>> {
    let observed = tokio::time::timeout(OBSERVE_TIMEOUT, controller.observe(key)).await;
    let snapshot = observed.map_err(|_| {
        Error::new(Category::Timeout, "reading the objects for this reconcile took too long")
    })??;
    Ok(controller.plan(&snapshot, Timestamp::now()))
}

/// A dry run's write is a note, so that it is logged once and not on every pass.
fn rehearsal<E>(step: &Step<E>) -> Note {
    let message = format!("would {} ({}): {}", step.action.verb(), step.reason, step.message);
    Note::info(&step.target, "DryRun", message)
}

fn complaint<E>(step: &Step<E>, reason: &'static str, cause: &str) -> Note {
    let Step { target, action, .. } = step;
    let message = format!("cannot {} {target}, and will try again: {cause}", action.verb());
    let announced = step.announcement.as_ref().map(|announcement| &announcement.on);
    let local = Some(target).filter(|target| target.cluster.is_none());
    Note { event: announced.or(local).cloned(), ..Note::warning(target, reason, message) }
}

struct Helper<'a, C: Controller> {
    engine: &'a Engine<C>,
    key: &'a C::Key,
}

impl<C: Controller> Access<C::Effect> for Helper<'_, C> {
    fn cluster(&self, name: &Name) -> Result<Cluster> {
        self.engine.controller.cluster(name)
    }

    fn tenant(&self) -> &str {
        self.key.tenant()
    }

    fn tenants(&self) -> usize {
        let Engine { controller, context, tenants, .. } = self.engine;
        // A command that runs once has nobody to keep room for.
        if context.mode != Mode::Run {
            return 1;
        }
        let mut tenants = tenants.lock();
        tenants.take_if(|(_, counted)| counted.elapsed() > RECOUNT);
        let count = || {
            let keys = controller.keys();
            let named = keys.iter().map(Key::tenant).filter(|tenant| !tenant.is_empty());
            (HashSet::<&str>::from_iter(named).len(), Instant::now())
        };
        tenants.get_or_insert_with(count).0
    }

    async fn perform(&self, effect: &C::Effect) -> Result<()> {
        if let Performed::Detached(work) = self.engine.controller.perform(effect).await? {
            let (queue, key) = (self.engine.context.queue.clone(), self.key.clone());
            let detached = async move {
                if let Err(error) = Task::contain(work).await {
                    tracing::warn!(reason = error.category, "{error}");
                }
                queue.add(key);
            };
            tokio::spawn(detached.instrument(Span::current()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{About, Mode, ScopeArgs, write::WritePermit};

    struct Fragile;

    impl Controller for Fragile {
        const ABOUT: About = About {
            name: "fragile",
            version: "0",
            summary: "",
            max_deletes: 0,
            concurrency: 1,
            uninstall: false,
        };
        type Args = ScopeArgs;
        type Key = Name;
        type Snapshot = Name;
        type Effect = std::convert::Infallible;

        async fn start(_: ScopeArgs, _: Context<Name>) -> Result<Self> {
            Ok(Self)
        }

        fn keys(&self) -> Vec<Name> {
            Vec::new()
        }

        async fn observe(&self, key: &Name) -> Result<Name> {
            Ok(key.clone())
        }

        fn plan(&self, key: &Name, _: Timestamp) -> Plan {
            assert_ne!(key.name(), "bad");
            Plan::new()
        }
    }

    #[tokio::test]
    async fn a_panic_costs_one_reconcile_and_backs_off_that_key_alone() {
        #[derive(Parser)]
        struct Flags {
            #[command(flatten)]
            write: WriteArgs,
        }
        let config = kube::Config::new("http://127.0.0.1:1".parse().unwrap());
        let cluster = Cluster::new(config, "test", Duration::from_secs(1)).unwrap();
        let context = Context::new(
            Fragile::ABOUT,
            Mode::Run,
            false,
            cluster,
            "test",
            WritePermit::unelected(),
        );
        let engine = Engine::new(Fragile, context, "test", &Flags::parse_from(["test"]).write);

        let mut delays = Vec::new();
        for _ in 0..4 {
            let report = engine.reconcile(&Name::new("", "bad")).await;
            assert!(matches!(report.ending, Ending::Failed(error) if error.is(Category::Panic)));
            delays.push(report.again_in.unwrap());
        }
        assert!(delays[3] > delays[0] * 2, "{delays:?}");
        let report = engine.reconcile(&Name::new("", "good")).await;
        assert_eq!((report.ending, report.again_in), (Ending::Done, None));
    }
}
