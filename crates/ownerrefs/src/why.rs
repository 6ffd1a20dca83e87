//! `why`: the root cause of whatever is stuck terminating, and the commands that end it.

pub(crate) mod commands;
mod print;

use std::time::Duration;

use api_types::Result;
use clap::Args;
use common::{
    cli::{Exit, duration},
    output::{self, Style},
};
use ownership::{
    command::Command,
    graph::Node,
    snapshot::Seen,
    stall::{self, Cause, Problem, StuckAfter},
};
use reader::unseen;
use wording::causes::Worded;

use crate::{
    Program, conclude,
    subject::{Place, PlaceArgs, home},
};

#[derive(Debug, Args)]
pub struct Flags {
    #[command(flatten)]
    asked: Asked,

    #[command(flatten)]
    place: PlaceArgs,
}

#[derive(Debug, Args)]
pub(crate) struct Asked {
    /// The objects, as kubectl takes them: ns/shop, or `machine a b` [default: all that are stuck terminating]
    #[arg(value_name = "KIND/NAME")]
    objects: Vec<String>,

    /// With no object, cover the whole cluster and not one namespace
    #[arg(short = 'A', long, conflicts_with = "objects")]
    all_namespaces: bool,

    /// How long an object has to be terminating to count as stuck
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    stuck_after: Duration,

    /// How to print the causes; name lists the object at fault for each
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Style,

    /// Print no causes, and exit with status 3 unless the answer offers the command with this digest. Each command that `why --from` prints asks the cluster this first
    #[arg(long, value_name = "DIGEST", conflicts_with_all = ["from", "output"])]
    confirm: Option<String>,
}

impl Asked {
    /// For objects that have been terminating for `waited`, and so count as stuck.
    pub(crate) fn after(waited: Duration, output: Style) -> Self {
        let stuck_after = waited.min(Duration::from_secs(30));
        Self { objects: Vec::new(), all_namespaces: false, stuck_after, output, confirm: None }
    }
}

pub async fn run(program: Program<'_>, flags: Flags) -> Result<Exit> {
    let place = Place::connect(program, flags.place).await?;
    let named = place.objects(&flags.asked.objects).await?;
    explain(program, &place, named, flags.asked).await
}

pub(crate) async fn explain(
    program: Program<'_>,
    place: &Place,
    named: Vec<Seen>,
    flags: Asked,
) -> Result<Exit> {
    let scope = Some(&*place.namespace).filter(|_| !flags.all_namespaces);
    let mut survey = match named.is_empty() {
        true => {
            let namespaces = Vec::from_iter(scope.map(String::from));
            place.scan(place.types.clone(), namespaces, scope.is_none()).await
        }
        false => place.survey(&named, false).await,
    };
    let threshold = StuckAfter::new(place.source.now(), flags.stuck_after);
    let (subjects, explanation) = loop {
        let mut subjects = survey.place(&named);
        let cluster = &survey.cluster;
        if named.is_empty() {
            let is_stuck = |node: &Node<'_>| {
                threshold.is_over(node.deleted_at())
                    && scope.is_none_or(|scope| home(*node) == scope)
            };
            subjects.extend(cluster.objects().filter(is_stuck).map(|node| node.id));
        }
        subjects.sort_unstable();
        subjects.dedup();
        let mut explanation = stall::explain(cluster, &subjects, threshold);
        let has_widened = explanation.reaches_far && survey.widen().await;
        if !has_widened && !survey.read(std::mem::take(&mut explanation.wants)).await {
            break (subjects, explanation);
        }
    };
    let mut unseen = place.gaps(survey.finish());
    let graph = &survey.cluster.graph;
    // Objects can outlive their namespace.
    if let Some(scope) =
        scope.filter(|it| named.is_empty() && graph.namespaces().all(|name| name != *it))
    {
        place.source.require_namespace(scope).await?;
    }
    // What cannot be read for the very reason that is given leaves no doubt about the answer.
    let explains = |cause: &Cause, gap: &_| match &cause.problem {
        Problem::ApiServiceDown(api) => unseen::is_about(gap, &api.group),
        Problem::ConversionWebhookDown(_) => unseen::is_about(gap, cause.object.name.name()),
        _ => false,
    };
    unseen.retain(|gap| !explanation.causes.iter().any(|cause| explains(cause, gap)));

    let worded = wording::causes::all(graph, &explanation.causes);
    if let Some(digest) = &flags.confirm {
        return Ok(confirm(&worded, digest));
    }
    let question = place.source.dump().map(|_| {
        let scope = scope.map_or("-A".into(), |name| format!("--namespace={name}"));
        let after = format!(
            "--stuck-after={}",
            api_types::text::duration(flags.stuck_after).to_string().replace(' ', "")
        );
        [&flags.objects[..], &[scope, after]].concat()
    });
    let exit = conclude(program.global, &unseen, Exit::Success);
    place.say_reach();
    let answer = print::Answer {
        graph,
        causes: explanation.causes.iter().zip(worded).collect(),
        subjects: &subjects,
        scope: named.is_empty().then_some((scope, flags.stuck_after)),
        shell: commands::Shell::new(program, question),
    };
    match flags.output {
        Style::Table | Style::Wide => answer.text(flags.output == Style::Table)?,
        Style::Name => answer.names()?,
        Style::Yaml => output::print(&output::yaml(&answer.document())?)?,
        _ => output::print(&format!("{:#}\n", answer.document()))?,
    }
    Ok(exit)
}

/// Succeeds if a cause offers the command with this digest, and has no volume left to keep first.
fn confirm(causes: &[Worded], digest: &str) -> Exit {
    let has = |cause: &Worded, is_it: &dyn Fn(&Command) -> bool| {
        cause.steps.iter().flat_map(|step| &step.commands).any(is_it)
    };
    let is_wanted = |action: &Command| commands::digest(action).is_some_and(|it| it == digest);
    let refusal = match causes.iter().find(|cause| has(cause, &is_wanted)) {
        None => "the cluster is not as the dump shows it",
        Some(cause) if has(cause, &|it| matches!(it, Command::Retain(..))) => {
            "it would destroy the data on a volume"
        }
        Some(_) => return Exit::Success,
    };
    output::say(&format!("Not run: {refusal}. Run `why` without --from."));
    Exit::Findings
}
