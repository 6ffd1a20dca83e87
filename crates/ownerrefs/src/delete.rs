//! `delete`: carries out a delete in stages in which it does not hang.

mod advice;
mod consent;
mod helm;
pub(crate) mod hint;
mod plan;
mod run;

use std::{io::IsTerminal, time::Duration};

use api_types::{Category, Error, Result, text::count};
use clap::{ArgAction, Args};
use common::{
    cli::{DryRun, Exit, dry_run, duration},
    output::{self, Style},
};
pub use consent::confirm;
use consent::{Accepted, Consent};
use ownership::{
    ClusterState,
    graph::Id,
    impact::{
        Impact,
        stages::{self, LastStage},
    },
};
use reader::{
    Source, Survey,
    filter::{Filter, Glob},
};
use run::Run;

use crate::{
    Program, conclude,
    impact::{
        CascadeArgs,
        answer::{Answer, Findings, Question},
        helm::Helm,
        protect,
        selection::{Selected, Selection},
        verdict,
    },
    report,
    subject::{Place, PlaceArgs},
    tools,
};

/// Discovery lists a type for a moment after its CRD has gone, so such a cluster is read again.
const READINGS: usize = 3;
const BETWEEN_READINGS: Duration = Duration::from_millis(700);

/// A variable that was set for another command must not widen a delete, so these flags have none.
const WIDENING: [&str; 6] = ["all", "all_namespaces", "filename", "recursive", "kustomize", "helm"];

#[derive(Debug, Args)]
#[command(mut_args = |it| if WIDENING.contains(&it.get_id().as_str()) { it.hide_env(true) } else { it })]
pub struct Flags {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    cascade: CascadeArgs,

    /// Refuse if one of these resources would be deleted: globs on resource.group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    protect: Vec<Glob>,

    /// Go on in spite of a warning: its reason, with a glob on the object or the finalizer if you like, or Unforeseen=FINALIZER (repeatable)
    #[arg(long, value_name = "REASON[=GLOB]", value_delimiter = ',', hide_env = true)]
    accept: Vec<Accepted>,

    /// Delete without asking; each kind of loss then needs its --accept
    #[arg(short, long, hide_env = true)]
    yes: bool,

    /// How long to wait for all stages together; 0 for no limit
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    timeout: Duration,

    /// Print the plan and delete nothing; with =server, also have the API server check each delete
    #[arg(long, value_name = "client|server|none", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "client", hide_possible_values = true, value_parser = dry_run)]
    dry_run: DryRun,

    /// How to print the plan: table is a summary, wide adds every object, and name lists the objects that may be deleted
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Style,

    /// kubectl's flag for asking first, which is what happens without --yes.
    #[arg(short, long, hide = true, hide_env = true, conflicts_with = "yes")]
    interactive: bool,

    /// Only `--wait=true`, which is kubectl's default, is accepted.
    #[arg(long, hide = true, hide_env = true, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true")]
    wait: bool,

    /// These three flags of kubectl are known only to be refused with a reason.
    #[arg(long, hide = true, hide_env = true)]
    force: bool,
    #[arg(long, hide = true, hide_env = true)]
    now: bool,
    #[arg(long, hide = true, hide_env = true, default_value = "-1", allow_negative_numbers = true)]
    grace_period: i64,

    #[command(flatten)]
    place: PlaceArgs,
}

pub async fn run(program: Program<'_>, flags: Flags) -> Result<Exit> {
    if flags.force || flags.now || flags.grace_period >= 0 {
        return Err(Error::usage(
            "`delete` gives every pod its whole grace period, so it takes no --force, --now or --grace-period",
        ));
    }
    if !flags.wait {
        return Err(Error::usage(
            "`delete` sends a stage only once the one before has finished, so it takes no --wait=false",
        ));
    }
    let mut selection = flags.selection;
    if selection.helm.is_some() && tools::helm_version().is_none() {
        return Err(Error::usage(
            "--helm ends with `helm uninstall`, so it needs Helm 3 or 4 on PATH",
        ));
    }
    // A run that was interrupted may have deleted some of the named objects.
    let may_find_nothing = selection.ignore_not_found;
    selection.ignore_not_found |= selection.helm.is_none();
    let (selection, policy) = (selection.checked(&flags.place.source)?, flags.cascade.policy());
    let place = Place::connect(program, flags.place).await?;
    let writes = place.source.dump().is_none() && flags.dry_run == DryRun::None;
    if writes && !flags.yes && !std::io::stdin().is_terminal() {
        return Err(Error::usage(
            "there is no terminal to ask on; give --yes to delete, or --dry-run to only see the plan",
        ));
    }
    let printer = program.global.printer(flags.output);
    let protect = protect::types(&place, flags.protect)?;
    let Selected { named, helm } = selection.without_removed_kinds(&place).objects(&place).await?;
    if named.is_empty() && may_find_nothing {
        return report::verdict("There is nothing to delete.", Exit::Success, printer);
    } else if named.is_empty() {
        let message = "no object matches, so there is nothing to delete";
        return Err(Error::new(Category::NotFound, message));
    }

    helm.release.iter().try_for_each(|it| helm::require_own(&it.name, &named))?;

    let (consent, accept) = Consent::new(flags.accept, flags.yes);
    // The order is the plan's own, so Helm's orders do not matter.
    let helm = Helm { other_orders: Vec::new(), ..helm };
    let question = Question { named, helm, policy, is_forced: false, protect, accept };
    let findings = search(&place, &question).await?;
    let answer = Answer::new(&place, &question, &findings);
    plan::print(&answer, printer)?;
    conclude(program.global, answer.unseen, Exit::Success);
    place.say_reach();
    if let Some((exit, why)) = consent.refusal(&answer) {
        if consent::fault(&answer).is_some_and(|(exit, _)| exit == Exit::Findings) {
            // The refusal stands even if the cluster can no longer be read for the advice.
            let advice = advice::find(program, &place, &question, findings).await;
            advice.ok().flatten().iter().try_for_each(|it| printer.tell(it))?;
        }
        return report::verdict(&format!("{why} Nothing was deleted."), exit, printer);
    }
    printer.tell(&verdict::line(&answer))?;
    let cluster = match &place.source {
        Source::Live(cluster) if flags.dry_run != DryRun::Client => cluster,
        _ => {
            return printer
                .tell("This is only the plan. Nothing was deleted.")
                .map(|()| Exit::Success);
        }
    };
    let objects = count(answer.impact.doomed().count(), "object");
    if writes && !flags.yes && !confirm(&format!("Delete {objects}?")).await {
        output::say("Stopped. Nothing was deleted.");
        return Ok(Exit::Failed);
    }
    let run = Run::new(program, printer, &place, cluster, &answer, flags.timeout);
    if writes { run.carry_out().await } else { run.only_rehearse().await }
}

/// Reads the cluster, and looks for the stages.
async fn search(place: &Place, question: &Question) -> Result<Findings> {
    let last = last_stage(question);
    ask(place, question, |cluster, named| stages::search(cluster, named, question.policy, last))
        .await
}

/// Reads the cluster, and has `assess` play the delete of the named objects.
async fn ask(
    place: &Place,
    question: &Question,
    assess: impl Fn(&ClusterState, &[Id]) -> Impact,
) -> Result<Findings> {
    let assess = async |survey: &mut Survey| vec![survey.impact(&question.named, &assess).await];
    // A type that --exclude leaves out may hold a loss, so that flag only excuses a failed read.
    let read = async |place: &Place| question.ask_with(place, Filter::default(), &assess).await;
    let mut findings = read(place).await;
    for _ in 1..READINGS {
        if place.source.dump().is_some() || !findings.unseen().iter().any(may_pass) {
            break;
        }
        tokio::time::sleep(BETWEEN_READINGS).await;
        findings = read(&rediscover(place).await?).await;
    }
    Ok(findings)
}

/// Whether a read may succeed a moment later. Rights do not change that soon.
fn may_pass(error: &Error) -> bool {
    !matches!(error.kind(), Some(Category::Forbidden | Category::Unauthorized | Category::Timeout))
}

/// The cluster with the types that it serves now, as a stage may have deleted CRDs.
async fn rediscover(Place { source, namespace, types, .. }: &Place) -> Result<Place> {
    let (catalog, namespace) = (source.catalog().await?, namespace.clone());
    Ok(Place { source: source.clone(), catalog, namespace, types: types.clone() })
}

fn last_stage(question: &Question) -> LastStage {
    if question.helm.release.is_some() { LastStage::Helm } else { LastStage::Kinship }
}
