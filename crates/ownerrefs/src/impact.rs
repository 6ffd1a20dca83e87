//! `impact`: a dry run of a delete.

pub(crate) mod accept;
pub(crate) mod answer;
mod fields;
mod grace;
pub mod helm;
mod json;
pub(crate) mod protect;
pub(crate) mod selection;
mod text;
pub(crate) mod verdict;

use std::mem::ManuallyDrop;

use accept::Accept;
use answer::{Answer, Question};
use api_types::{Propagation, Result};
use clap::{Args, ValueEnum};
use common::{
    cli::Exit,
    output::{self, Style},
};
use grace::GraceArgs;
use reader::filter::Glob;
use selection::{Selected, Selection};

use crate::{
    Program, conclude, report,
    subject::{Place, PlaceArgs},
};

#[derive(Debug, Args)]
pub struct Flags {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    cascade: CascadeArgs,

    #[command(flatten)]
    grace: GraceArgs,

    /// Exit with status 3 if one of these resources would be deleted: globs on resource.group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    protect: Vec<Glob>,

    /// Leave a warning out of the exit status: its reason, with a glob on the object or the finalizer if you like, or Unforeseen=FINALIZER (repeatable)
    #[arg(long, value_name = "REASON[=GLOB]", value_delimiter = ',')]
    accept: Vec<Accept>,

    /// How to print the result: table is a summary, wide adds every object, and name lists the objects that may be deleted
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Style,

    /// So that the flags of a kubectl delete can be pasted. It is always a dry run.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    dry_run: Option<Option<String>>,

    /// kubectl waits only after it has sent every delete, so this does not change the outcome.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    wait: Option<Option<String>>,

    /// This only limits kubectl's wait.
    #[arg(long, hide = true)]
    timeout: Option<String>,

    /// kubectl asks once for the whole delete, so this does not change the outcome.
    #[arg(short, long, hide = true, num_args = 0..=1, require_equals = true)]
    interactive: Option<Option<String>>,

    #[command(flatten)]
    place: PlaceArgs,
}

#[derive(Debug, Args)]
pub struct CascadeArgs {
    /// What the delete does to dependents, as in kubectl delete
    #[arg(long, value_name = "POLICY", default_value = "background", num_args = 0..=1, default_missing_value = "background")]
    cascade: Cascade,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Cascade {
    #[value(alias = "true")]
    Background,
    Foreground,
    #[value(alias = "false")]
    Orphan,
}

impl CascadeArgs {
    pub fn policy(&self) -> Propagation {
        match self.cascade {
            Cascade::Background => Propagation::Background,
            Cascade::Foreground => Propagation::Foreground,
            Cascade::Orphan => Propagation::Orphan,
        }
    }
}

pub async fn run(program: Program<'_>, flags: Flags) -> Result<Exit> {
    let (selection, policy) =
        (flags.selection.checked(&flags.place.source)?, flags.cascade.policy());
    let is_forced = flags.grace.is_forced()?;
    let place = Place::connect(program, flags.place).await?;
    let protect = protect::types(&place, flags.protect)?;
    let Selected { named, helm } = selection.objects(&place).await?;
    let question = Question { named, helm, policy, is_forced, protect, accept: flags.accept };
    // The process ends with this command, and freeing a large cluster piece by piece takes a while.
    let findings = ManuallyDrop::new(question.ask(&place).await);
    let answer = Answer::new(&place, &question, &findings);
    let stages = crate::delete::hint::find(&answer);
    let answer = Answer { stages: stages.as_ref().unwrap_or(answer.stages), ..answer };
    print(&answer, program.global.printer(flags.output))?;
    crate::delete::hint::print(&answer, program.global.printer(flags.output))?;
    conclude(program.global, answer.unseen, Exit::Success);
    place.say_reach();
    report::verdict(
        &verdict::line(&answer),
        verdict::exit(&answer),
        program.global.printer(flags.output),
    )
}

pub(crate) fn print(answer: &Answer<'_>, printer: output::Printer) -> Result<()> {
    match printer.style {
        Style::Table => output::print(&text::summary(answer, true))?,
        Style::Wide => {
            text::table(answer, printer)?;
            printer.tell(&format!("\n{}", text::summary(answer, false).trim_end()))?;
        }
        Style::Name => {
            let going = answer.objects().into_iter().filter(|(_, entry)| entry.is_doomed());
            output::names(going.map(|(node, _)| {
                let resource = node.resource();
                (output::name(&resource.api_version(), &resource.kind, node.name()), node.uid())
            }))?;
        }
        Style::Yaml => json::print_as_yaml(answer)?,
        _ => json::print(answer)?,
    }
    Ok(())
}
