//! `delete`: carries out a delete in stages in which it does not hang.

mod advice;
mod consent;
mod helm;
pub(crate) mod hint;
mod live;
mod plan;
mod run;
mod shown;

use std::{io::IsTerminal, time::Duration};

use api_types::{Category, Error, Result};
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
    impact::stages::{self, LastStage},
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

#[derive(Debug, Args)]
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
    let Selected { named, helm } = selection.objects(&place).await?;
    if named.is_empty() && may_find_nothing {
        return report::verdict("There is nothing to delete.", Exit::Success, printer);
    } else if named.is_empty() {
        let message = "no object matches, so there is nothing to delete";
        return Err(Error::new(Category::NotFound, message));
    }

    let (consent, accept) = Consent::new(flags.accept, flags.yes);
    // The order is the plan's own, so Helm's orders do not matter.
    let helm = Helm { other_orders: Vec::new(), ..helm };
    let question = Question { named, helm, policy, is_forced: false, protect, accept };
    let findings = search(&place, &question).await;
    let answer = Answer::new(&place, &question, &findings);
    plan::print(&answer, printer)?;
    conclude(program.global, answer.unseen, Exit::Success);
    place.say_reach();
    if let Some((exit, why)) = consent.refusal(&answer) {
        if verdict::exit(&answer) == Exit::Findings {
            advice::print(program, &place, &answer, printer).await?;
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
    if writes && !flags.yes && !confirm("Carry out this plan?").await {
        output::say("Stopped. Nothing was deleted.");
        return Ok(Exit::Failed);
    }
    let run = Run::new(program, printer, &place, cluster, &answer, flags.timeout);
    run.rehearse().await?;
    if !writes {
        let text = "The API server would take these deletes. Nothing was deleted.";
        return printer.tell(text).map(|()| Exit::Success);
    }
    // A person may have taken long to answer, so the plan is then checked before the first stage too.
    run.carry_out(!flags.yes).await
}

/// Reads the cluster, and looks for the stages.
async fn search(place: &Place, question: &Question) -> Findings {
    let last = last_stage(question);
    let search = |cluster: &ClusterState, named: &[Id]| {
        stages::search(cluster, named, question.policy, last)
    };
    let assess = async |survey: &mut Survey| vec![survey.impact(&question.named, search).await];
    // A type that --exclude leaves out may hold a loss, so that flag only excuses a failed read.
    question.ask_with(place, Filter::default(), assess).await
}

fn last_stage(question: &Question) -> LastStage {
    if question.helm.release.is_some() { LastStage::Helm } else { LastStage::Kinship }
}
