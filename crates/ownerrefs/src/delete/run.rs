//! Carries out a plan. Each stage is judged again, tried on the server, sent, and waited for.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use api_client::Cluster;
use api_types::{
    Category, Error, Name, Result, Target,
    text::{count, duration, printable},
};
use common::{
    cli::{DryRun, Exit},
    output::{self, Printer, Tone},
    write::Deleter,
};
use futures::{StreamExt, TryStreamExt, stream};
use ownership::{
    ClusterState,
    builtin::Builtin,
    graph::Id,
    impact::{
        Outcome,
        stages::{self, Purpose},
    },
    snapshot::Seen,
};
use reader::{Survey, filter::Filter};

use super::{
    consent, helm,
    live::{Now, look},
    plan,
    shown::Shown,
};
use crate::{
    Program, conclude,
    impact::{
        answer::{Answer, Question},
        helm::Helm,
    },
    report,
    subject::Place,
    why,
};

const DRY_RUNS_AT_ONCE: usize = 8;
/// How often a delete is sent for an object that changes between our read and our request.
const ATTEMPTS: usize = 8;
/// How often an incomplete answer is asked for, as discovery lists a type a moment after its CRD has gone.
const READINGS: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Run<'a> {
    program: Program<'a>,
    printer: Printer,
    place: &'a Place,
    /// The plan as it was shown.
    plan: &'a Answer<'a>,
    /// The objects for which each stage sends a delete.
    stages: Vec<Vec<Target>>,
    dry: Deleter,
    real: Deleter,
    start: Instant,
    timeout: Duration,
}

/// Why the run ends early, with the exit status.
struct Stop(Exit, String);

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self(Exit::Failed, format!("The cause: {error}."))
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
        let (stages, start) = (stages.collect(), Instant::now());
        Self { program, printer, place, plan, stages, dry, real, start, timeout }
    }

    /// Has the API server try every delete of every stage, before the first is sent.
    pub(super) async fn rehearse(&self) -> Result<()> {
        let mut removed = Vec::new();
        for (objects, stage) in self.stages.iter().zip(&self.plan.impact.stages.list) {
            let objects = look(self.place, objects).await?.into_iter().filter_map(Now::there);
            let result = self.try_on_server(&Vec::from_iter(objects), &removed).await;
            result.map_err(|error| error.context("nothing was deleted"))?;
            removed.extend(stage.webhooks.iter().map(|name| format!("webhook \"{name}\"")));
        }
        Ok(())
    }

    /// A refusal that has one of the `excuses` in it does not count.
    async fn try_on_server(&self, objects: &[Seen], excuses: &[String]) -> Result<()> {
        let tries =
            stream::iter(objects).map(async |it| match self.send(&self.dry, it).await {
                Err(error) if !excuses.iter().any(|it| error.message.contains(it)) => Err(error
                    .context(format!("the dry run of deleting {} failed", title(&it.target())))),
                _ => Ok(()),
            });
        tries.buffered(DRY_RUNS_AT_ONCE).try_collect().await
    }

    /// Deletes the object with this UID, unless it is gone.
    async fn send(&self, deleter: &Deleter, object: &Seen) -> Result<()> {
        let (mut object, mut attempts) = (object.clone(), 1);
        // A second delete changes nothing for a Namespace, and some API servers refuse it.
        while !(Builtin::Namespace.is(&object.resource) && object.meta.is_deleting()) {
            let target = object.target();
            let Err(error) = deleter.delete(&target, self.plan.question.policy).await else {
                break;
            };
            if !matches!(error.kind(), Some(Category::Conflict | Category::NotServed)) {
                return Err(error);
            }
            match look(self.place, std::slice::from_ref(&target)).await?.remove(0) {
                Now::Gone => break,
                Now::Replaced if self.comes_back(&target) => break,
                Now::Replaced => {
                    return Err(Error::new("MadeAgain", "it has been made again under its name"));
                }
                Now::There(_) if attempts == ATTEMPTS => return Err(error),
                Now::There(now) => (object, attempts) = (*now, attempts + 1),
            }
        }
        Ok(())
    }

    /// Whether the plan says that the object will be made again.
    fn comes_back(&self, object: &Target) -> bool {
        let node = self.plan.cluster.find(&object.uid);
        node.is_some_and(|it| self.plan.recreated.contains_key(&it.id))
            || self.plan.question.helm.release.as_ref().is_some_and(|it| helm::is_hook(it, object))
    }

    /// With `is_old`, the plan is judged again before the first stage too.
    pub(super) async fn carry_out(&self, is_old: bool) -> Result<Exit> {
        let (shown, mut gone, mut sent) = (Shown::new(self.plan), HashSet::new(), 0);
        for place in 0..self.stages.len() {
            let shown = (is_old || place > 0).then_some(&shown);
            if let Err(Stop(exit, why)) = self.stage(place, shown, &mut gone, &mut sent).await {
                let text = format!(
                    "Stopped at stage {} of {}, after {}. {why} To see the plan for what is left, run the command with --dry-run.",
                    place + 1,
                    self.stages.len(),
                    count(sent, "delete")
                );
                return report::verdict(&printable(&text), exit, self.printer);
            }
        }
        let (exit, text) = match self.compare(&gone).await {
            Ok(text) => (Exit::Success, text),
            Err(Stop(exit, why)) => {
                (exit, format!("Every stage has finished, but not all is as planned. {why}"))
            }
        };
        report::verdict(&printable(&text), exit, self.printer)
    }

    async fn stage(
        &self,
        place: usize,
        shown: Option<&Shown>,
        gone: &mut HashSet<String>,
        sent: &mut usize,
    ) -> Result<(), Stop> {
        let stage = &self.plan.impact.stages.list[place];
        let mut left = self.left().await?.split_off(place);
        let awaited = match shown {
            Some(shown) => self.judge_again(place, &left, shown).await?,
            None => targets(self.plan, stage.awaited.clone()),
        };
        let objects = left.swap_remove(0);
        if shown.is_some() {
            self.try_on_server(&objects, &[]).await?;
        }
        let what = wording::stages::objects(&self.plan.cluster.graph, &stage.objects);
        let heading = format!("Stage {} of {}: {what}", place + 1, self.stages.len());
        self.printer.tell_as(Tone::Heading, &printable(&heading))?;
        match self.plan.question.helm.release.as_ref().filter(|_| stage.purpose == Purpose::Rest) {
            Some(release) => self.uninstall(&release.name).await?,
            None => {
                for object in &objects {
                    let doing = || format!("deleting {}", title(&object.target()));
                    self.send(&self.real, object).await.map_err(|error| error.context(doing()))?;
                    *sent += 1;
                }
            }
        }
        // An object that is sent must be gone too, even where an accepted warning left that in doubt.
        let uids = HashSet::<&str>::from_iter(awaited.iter().map(|it| &*it.uid));
        let others = objects.iter().filter(|it| !uids.contains(&*it.meta.uid)).map(Seen::target);
        let awaited = Vec::from_iter(others.chain(awaited.iter().cloned()));
        self.wait(awaited.clone()).await?;
        gone.extend(awaited.into_iter().map(|it| it.uid));
        Ok(())
    }

    async fn uninstall(&self, release: &Name) -> Result<()> {
        helm::require_unchanged(self.program, self.rediscover().await?, release, &self.stages)
            .await?;
        let time =
            (!self.timeout.is_zero()).then(|| self.timeout.saturating_sub(self.start.elapsed()));
        helm::uninstall(self.program, release, self.plan.question.policy, time).await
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

    /// Asks the model about the stages from `first` on, in the cluster as it is now. Gives the objects
    /// that the first of them waits for.
    async fn judge_again(
        &self,
        first: usize,
        left: &[Vec<Seen>],
        shown: &Shown,
    ) -> Result<Vec<Target>, Stop> {
        if left[0].is_empty() {
            return Ok(Vec::new());
        }
        let Question { policy, protect, accept, .. } = self.plan.question;
        let (named, protect, accept) = (left.concat(), protect.clone(), accept.clone());
        let question = Question {
            named,
            helm: Helm::default(),
            policy: *policy,
            is_forced: false,
            protect,
            accept,
        };
        let assess = |cluster: &ClusterState, named: &[Id]| {
            let mut named = named.iter().copied();
            let order = self.plan.impact.stages.list[first..].iter().zip(left);
            let order = order.filter(|(_, objects)| !objects.is_empty()).map(|(stage, objects)| {
                (stage.purpose, named.by_ref().take(objects.len()).collect())
            });
            stages::assess(cluster, &order.collect(), *policy)
        };
        let assess = async |survey: &mut Survey| vec![survey.impact(&question.named, assess).await];
        let mut readings = 0;
        loop {
            let place = self.rediscover().await?;
            let findings = question.ask_with(&place, Filter::default(), &assess).await;
            let answer = Answer::new(&place, &question, &findings);
            readings += 1;
            if !answer.unseen.is_empty() && readings < READINGS {
                tokio::time::sleep(LONGEST_PAUSE / 2).await;
                continue;
            }
            let difference = shown.difference(&answer).map(|why| (Exit::Findings, why));
            let Some((exit, why)) = difference.or_else(|| consent::fault(&answer)) else {
                return Ok(targets(&answer, answer.impact.stages.list[0].awaited.clone()));
            };
            if self.is_for_a_person() {
                self.printer
                    .tell("\nThe cluster has changed. The rest of the plan would now do this.\n")?;
                plan::print(&answer, self.printer)?;
            }
            conclude(self.program.global, answer.unseen, exit);
            return Err(Stop(exit, why));
        }
    }

    /// The cluster with the types that it serves now, as a stage may have deleted CRDs.
    async fn rediscover(&self) -> Result<Place> {
        let Place { source, namespace, types, .. } = self.place;
        let (catalog, namespace) = (source.catalog().await?, namespace.clone());
        Ok(Place { source: source.clone(), catalog, namespace, types: types.clone() })
    }

    /// A program that reads the plan from standard output expects no second document there.
    fn is_for_a_person(&self) -> bool {
        matches!(self.printer.style, output::Style::Table | output::Style::Wide)
    }

    async fn wait(&self, mut left: Vec<Target>) -> Result<(), Stop> {
        let (mut pause, mut last_told) = (FIRST_PAUSE, Instant::now());
        loop {
            // A read that fails says nothing, and may well succeed the next time.
            let there = look(self.place, &left).await;
            let there = there.map(|now| Vec::from_iter(now.into_iter().filter_map(Now::there)));
            if let Ok(there) = &there {
                left = there.iter().map(Seen::target).collect();
            }
            if left.is_empty() {
                return Ok(());
            }
            if !self.timeout.is_zero() && self.start.elapsed() >= self.timeout {
                return Err(self.explain(there?).await?);
            }
            if last_told.elapsed() >= PROGRESS_EVERY {
                let trouble = there.err().map(|it| format!(" The last read failed: {it}"));
                let text =
                    format!("Waiting for {}.{}", several(&left), trouble.unwrap_or_default());
                output::say(&printable(&text));
                last_told = Instant::now();
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        }
    }

    /// Prints `why` for what is left when the time is up.
    async fn explain(&self, mut left: Vec<Seen>) -> Result<Stop> {
        // What has not been deleted yet only waits for what has.
        if left.iter().any(|it| it.meta.is_deleting()) {
            left.retain(|it| it.meta.is_deleting());
        }
        let objects = several(&Vec::from_iter(left.iter().map(Seen::target)));
        if self.is_for_a_person() {
            let place = self.rediscover().await?;
            self.printer.tell("")?;
            why::explain(
                self.program,
                &place,
                left,
                why::Asked::after(self.timeout / 2, self.printer.style),
            )
            .await?;
            self.printer.tell("")?;
        }
        let timeout = duration(self.timeout);
        Ok(Stop(
            Exit::Failed,
            format!("The --timeout of {timeout} ran out while it waited for {objects}."),
        ))
    }

    /// Holds what went against the plan. `gone` has the UIDs that were seen to go.
    async fn compare(&self, gone: &HashSet<String>) -> Result<String, Stop> {
        self.left().await?;
        let entries = || self.plan.impact.entries.iter();
        let mut going = targets(self.plan, entries().filter(|it| it.must_go).map(|it| it.id));
        let total = going.len();
        going.retain(|it| !gone.contains(&it.uid));
        let stayed = look(self.place, &going).await?.into_iter().filter_map(Now::there);
        let stayed = Vec::from_iter(stayed.map(|it| it.target()));
        let kept = entries().filter(|it| it.outcome == Outcome::Kept && !it.is_doomed());
        let kept = targets(self.plan, kept.map(|it| it.id));
        let went = kept.iter().zip(look(self.place, &kept).await?);
        let went = went.filter(|(_, now)| !matches!(now, Now::There(it) if !it.meta.is_deleting()));
        let went = Vec::from_iter(went.map(|(it, _)| it.clone()));
        let differences =
            [(went, "should have stayed, and went"), (stayed, "should have gone, and stayed")];
        let differences = differences.iter().filter(|(objects, _)| !objects.is_empty());
        let differences =
            Vec::from_iter(differences.map(|(it, how)| format!("{} {how}.", several(it))));
        if !differences.is_empty() {
            return Err(Stop(Exit::Failed, differences.join(" ")));
        }
        let kept =
            if kept.is_empty() { String::new() } else { format!(" and kept {}", kept.len()) };
        Ok(format!("Deleted {}{kept}, as planned.", count(total, "object")))
    }
}
