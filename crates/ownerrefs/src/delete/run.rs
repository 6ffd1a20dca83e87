//! Carries out a plan. Each stage is tried on the server, judged again, sent, and waited for.

mod compare;
mod live;
mod recheck;
mod send;
mod shown;
mod wait;

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use api_client::Cluster;
use api_types::{
    Error, Name, Result, Target,
    text::{count, printable},
};
use common::{
    cli::{DryRun, Exit},
    output::{Printer, Style, Tone},
    write::Deleter,
};
use live::{Now, look};
use ownership::{graph::Id, impact::stages::Purpose, snapshot::Seen};
use shown::Shown;

use super::{helm, rediscover};
use crate::{Program, impact::answer::Answer, report, subject::Place};

const PROGRESS_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Run<'a> {
    program: Program<'a>,
    printer: Printer,
    place: &'a Place,
    /// The plan as it was shown.
    plan: &'a Answer<'a>,
    shown: Shown,
    /// The objects for which each stage sends a delete.
    stages: Vec<Vec<Target>>,
    dry: Deleter,
    real: Deleter,
    start: Instant,
    /// Zero sets no limit.
    timeout: Duration,
}

/// How far a run has come.
#[derive(Default)]
struct Progress {
    stage: usize,
    /// How many deletes the API server has taken.
    sent: usize,
    /// Whether a delete has been sent or Helm has been started, whatever came of that.
    has_begun: bool,
    /// The UIDs that were seen to go.
    gone: HashSet<String>,
}

/// Why the run ends early, with the exit status.
struct Stop(Exit, String);

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self(Exit::Failed, format!("The cause: {}.", error.to_string().trim_end_matches('.')))
    }
}

/// An object as the plan names it.
fn title(object: &Target) -> String {
    format!("{} {}", object.resource.kind, object.name)
}

fn several(objects: &[Target]) -> String {
    match objects {
        [] => "nothing".into(),
        [one] => title(one),
        [first, rest @ ..] => format!("{} and {} more", title(first), rest.len()),
    }
}

fn targets(answer: &Answer<'_>, ids: impl IntoIterator<Item = Id>) -> Vec<Target> {
    ids.into_iter().map(|id| answer.cluster.graph.node(id).target()).collect()
}

fn made_again(object: &Target) -> Stop {
    Stop(Exit::Findings, format!("{} has been made again under its name.", title(object)))
}

impl<'a> Run<'a> {
    pub(super) fn new(
        program: Program<'a>,
        printer: Printer,
        place: &'a Place,
        cluster: &Cluster,
        plan: &'a Answer<'a>,
        timeout: Duration,
    ) -> Self {
        let deleter = |dry_run| Deleter::new(cluster, program.about.name, dry_run);
        let (dry, real) = (deleter(DryRun::Server), deleter(DryRun::None));
        let stages = plan.impact.stages.list.iter().map(|it| targets(plan, it.objects.clone()));
        let (stages, shown, start) = (stages.collect(), Shown::new(plan), Instant::now());
        Self { program, printer, place, plan, shown, stages, dry, real, start, timeout }
    }

    /// Has the API server try every delete, and sends none.
    pub(super) async fn only_rehearse(&self) -> Result<Exit> {
        match self.rehearse().await {
            Ok(()) => self.end(
                Exit::Success,
                "The API server would take these deletes. Nothing was deleted.",
            ),
            Err(stop) => self.stop(stop, &Progress::default()),
        }
    }

    pub(super) async fn carry_out(&self) -> Result<Exit> {
        let mut progress = Progress::default();
        let result = tokio::select! {
            result = self.all_stages(&mut progress) => result,
            Ok(()) = tokio::signal::ctrl_c() => {
                Err(Stop(Exit::Failed, "It was interrupted.".into()))
            }
        };
        match result {
            Ok(text) => self.end(Exit::Success, &text),
            Err(stop) => self.stop(stop, &progress),
        }
    }

    fn end(&self, exit: Exit, text: &str) -> Result<Exit> {
        report::verdict(&printable(text), exit, self.printer)
    }

    fn stop(&self, Stop(exit, why): Stop, progress: &Progress) -> Result<Exit> {
        let text = if !progress.has_begun {
            format!("Stopped before the first delete. {why} Nothing was deleted.")
        } else if progress.stage == self.stages.len() {
            format!("Every stage has finished, but the result is not confirmed. {why}")
        } else {
            format!(
                "Stopped at stage {} of {}, after {}. {why} What has been sent goes on. Run the command again for a new plan of what is left.",
                progress.stage + 1,
                self.stages.len(),
                count(progress.sent, "delete")
            )
        };
        self.end(exit, &text)
    }

    /// Gives the last line.
    async fn all_stages(&self, progress: &mut Progress) -> Result<String, Stop> {
        self.rehearse().await?;
        while progress.stage < self.stages.len() {
            self.stage(progress).await?;
            progress.stage += 1;
        }
        self.compare(&progress.gone).await
    }

    async fn stage(&self, progress: &mut Progress) -> Result<(), Stop> {
        let (place, graph) = (progress.stage, &self.plan.cluster.graph);
        let stage = &self.plan.impact.stages.list[place];
        let mut left = self.left().await?.split_off(place);
        if place > 0 {
            self.try_stage(place, &left[0]).await?;
        }
        // This comes last, so that as little as possible can change between it and the deletes.
        let awaited = self.judge_again(place, &left).await?;
        let objects = left.swap_remove(0);
        let release = self.plan.question.helm.release.as_ref();
        let release = release.filter(|_| stage.purpose == Purpose::Rest).map(|it| &it.name);
        let what = match release {
            Some(release) => format!("helm uninstall {}", release.name()),
            None => wording::stages::objects(graph, &stage.objects),
        };
        let heading = format!("Stage {} of {}: {what}", place + 1, self.stages.len());
        self.printer.tell_as(Tone::Heading, &printable(&heading))?;
        match release {
            Some(release) => self.uninstall(release, progress).await?,
            None => self.send_all(&objects, progress).await?,
        }
        // An object that is sent must be gone too, even where an accepted warning left that in doubt.
        let sent = HashSet::<&str>::from_iter(objects.iter().map(|it| &*it.meta.uid));
        let others = awaited.into_iter().filter(|it| !sent.contains(&*it.uid));
        let awaited = Vec::from_iter(objects.iter().map(Seen::target).chain(others));
        self.wait(awaited.clone()).await?;
        progress.gone.extend(awaited.into_iter().map(|it| it.uid));
        Ok(())
    }

    async fn uninstall(&self, release: &Name, progress: &mut Progress) -> Result<()> {
        let place = rediscover(self.place).await?;
        helm::require_unchanged(self.program, place, release, &self.stages).await?;
        progress.has_begun = true;
        helm::uninstall(self.program, release, self.plan.question.policy, self.time_left()).await
    }

    /// `None` if there is no limit.
    fn time_left(&self) -> Option<Duration> {
        (!self.timeout.is_zero()).then(|| self.timeout.saturating_sub(self.start.elapsed()))
    }

    /// The objects of each stage that are still there. None may have been made again.
    async fn left(&self) -> Result<Vec<Vec<Seen>>, Stop> {
        let mut left = Vec::new();
        for objects in &self.stages {
            let now = look(self.place, objects).await?;
            let is_new =
                |(it, now): &(&Target, &Now)| matches!(now, Now::Replaced) && !self.comes_back(it);
            if let Some((object, _)) = objects.iter().zip(&now).find(is_new) {
                return Err(made_again(object));
            }
            left.push(now.into_iter().filter_map(Now::there).collect());
        }
        Ok(left)
    }

    /// Whether the plan says that the object will be made again.
    fn comes_back(&self, object: &Target) -> bool {
        let node = self.plan.cluster.find(&object.uid);
        node.is_some_and(|it| self.plan.recreated.contains_key(&it.id))
            || self.plan.question.helm.release.as_ref().is_some_and(|it| helm::is_hook(it, object))
    }

    /// A program that reads the plan from standard output expects no second document there.
    fn is_for_a_person(&self) -> bool {
        matches!(self.printer.style, Style::Table | Style::Wide)
    }
}
