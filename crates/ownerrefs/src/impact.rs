//! `impact`: a dry run of a delete.

mod json;
mod selection;
mod text;

use std::collections::BTreeSet;

use api_types::{Error, Query, Result};
use clap::{Args, ValueEnum};
use common::{
    cli::Exit,
    output::{self, Style},
};
use ownership::{
    ClusterState,
    collector::Propagation,
    graph::Node,
    impact::{Entry, Impact, Outcome},
    snapshot::Seen,
};
use reader::{
    dump::Dump,
    filter::{Filter, Glob, suggest_type},
};
use selection::Selection;
use wording::warnings::{self, Worded};

use crate::{
    Program, conclude,
    report::verdict,
    source::noun,
    subject::{Place, PlaceArgs, home, homes, reaches_far},
    warn,
};

#[derive(Debug, Args)]
pub struct Flags {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    cascade: CascadeArgs,

    /// Exit with status 3 if one of these resources would be deleted: globs on resource.group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    protect: Vec<Glob>,

    /// How to print the result: table is a summary, wide adds every object, and name lists the objects that may be deleted
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Style,

    /// So that the flags of a kubectl delete can be pasted. It is always a dry run.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    dry_run: Option<Option<String>>,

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

/// All that is printed.
struct Answer<'a> {
    cluster: &'a ClusterState,
    impact: &'a Impact,
    warnings: Vec<Worded>,
    named: &'a [Seen],
    policy: Propagation,
    /// The objects that `--protect` names, and that may be deleted.
    protected: Vec<Node<'a>>,
    is_complete: bool,
    is_partial_dump: bool,
    is_narrowed: bool,
}

impl<'a> Answer<'a> {
    /// By namespace, kind and name.
    fn objects(&self) -> Vec<(Node<'a>, &'a Entry)> {
        let entries = self.impact.entries.iter();
        let mut objects: Vec<_> = entries.map(|it| (self.cluster.graph.node(it.id), it)).collect();
        objects.sort_by_key(|(node, _)| (node.namespace(), &node.resource().kind, node.name()));
        objects
    }

    /// The warnings that make a delete unsafe. To lose a volume can be just what is meant.
    fn alarms(&self) -> usize {
        self.impact.warnings.iter().filter(|warning| !warning.is_loss()).count()
    }

    fn exit(&self) -> Exit {
        let troubles = self.impact.count(Outcome::Stuck) + self.impact.count(Outcome::Leaked);
        if troubles + self.alarms() + self.protected.len() > 0 {
            Exit::Findings
        } else if !self.is_complete || self.impact.count(Outcome::Unknown) > 0 {
            Exit::Failed
        } else {
            Exit::Success
        }
    }
}

pub async fn run(program: Program<'_>, flags: Flags) -> Result<Exit> {
    let (selection, policy) =
        (flags.selection.checked(&flags.place.source)?, flags.cascade.policy());
    let place = Place::connect(program, flags.place).await?;
    let protect = protected_types(&place, flags.protect)?;
    let named = selection.objects(&place).await?;
    // An object that is left out may own a protected one.
    let types = if protect.is_empty() { place.types.clone() } else { Filter::default() };
    let mut survey = place.scan(types, homes(&named), reaches_far(&named, policy)).await;
    let impact = survey.predict(&named, policy).await;
    let (mut unseen, cluster) = (place.gaps(survey.finish()), &survey.cluster);
    unseen.extend(ungathered(&place, &protect, &impact, cluster));

    let going = impact.entries.iter().filter(|entry| entry.is_doomed());
    let going = going.map(|entry| cluster.graph.node(entry.id));
    let protected =
        going.filter(|node| protect.iter().any(|it| it.matches(node.resource()))).collect();
    let answer = Answer {
        cluster,
        impact: &impact,
        warnings: warnings::all(&cluster.graph, &impact.warnings),
        named: &named,
        policy,
        protected,
        is_complete: unseen.is_empty(),
        is_partial_dump: place.source.dump().is_some_and(Dump::is_partial),
        is_narrowed: place.types.is_narrowed(),
    };
    match flags.output {
        Style::Table => output::print(&text::summary(&answer, true))?,
        Style::Wide => {
            text::table(&answer, program.global.printer(flags.output))?;
            program
                .global
                .printer(Style::Wide)
                .tell(&format!("\n{}", text::summary(&answer, false).trim_end()))?;
        }
        Style::Name => {
            let going = answer.objects().into_iter().filter(|(_, entry)| entry.is_doomed());
            output::names(going.map(|(node, _)| {
                let resource = node.resource();
                (output::name(&resource.api_version(), &resource.kind, node.name()), node.uid())
            }))?;
        }
        Style::Yaml => json::print_as_yaml(&answer)?,
        _ => json::print(&answer)?,
    }
    conclude(program.global, &unseen, Exit::Success);
    place.say_reach();
    verdict(&text::verdict(&answer), answer.exit(), program.global.printer(flags.output))
}

/// A typo must not let a delete pass, so a name that no type has is an error. kubectl's names for
/// a type, such as `pvc`, are taken too.
fn protected_types(place: &Place, globs: Vec<Glob>) -> Result<Vec<Glob>> {
    let Place { source, catalog, types, .. } = place;
    let serves =
        format!("{} {}", noun(source), if source.dump().is_some() { "has" } else { "serves" });
    let resolve = |glob: Glob| {
        let text = glob.to_string();
        if catalog.types().any(|ty| glob.matches(ty.current())) {
            return Ok(glob);
        }
        if text.contains(['*', '?']) {
            warn(&format!("--protect {glob} matches no resource that {serves}"));
            return Ok(glob);
        }
        let named = catalog.named(&text).and_then(|ty| ty.current().to_string().parse().ok());
        named.ok_or_else(|| {
            let meant = suggest_type(catalog, &text);
            Error::usage(format!("--protect {glob} names no resource that {serves}{meant}"))
        })
    };
    let globs = globs.into_iter().map(resolve).collect::<Result<Vec<_>>>()?;
    let is_left_out = |resource: &_| Filter::default().covers(resource) && !types.covers(resource);
    let mut left_out = catalog.types().map(|ty| ty.current()).filter(|it| is_left_out(it));
    match left_out.find(|resource| globs.iter().any(|glob| glob.matches(resource))) {
        Some(resource) => Err(Error::usage(format!(
            "--protect matches {resource}, which --include or --exclude leaves out"
        ))),
        None => Ok(globs),
    }
}

/// A dump cannot vouch for a protected type that it has not gathered where the delete reaches.
fn ungathered(
    place: &Place,
    protect: &[Glob],
    impact: &Impact,
    cluster: &ClusterState,
) -> Vec<Error> {
    let Some(dump) = place.source.dump() else { return Vec::new() };
    let reached = impact.entries.iter().map(|entry| home(cluster.graph.node(entry.id)));
    let mut namespaces: BTreeSet<_> = reached.collect();
    if namespaces.remove("") {
        namespaces.extend(dump.graph.namespaces().filter(|name| !name.is_empty()));
    }
    let types = place.catalog.types().map(|ty| ty.current());
    let types = types.filter(|resource| protect.iter().any(|glob| glob.matches(resource)));
    let gap = |resource| {
        let mut queries = namespaces.iter().map(|namespace| Query::all(resource, namespace));
        let query = queries.find(|query| !dump.graph.covers(query))?;
        Some(dump.gap(&query).context("--protect"))
    };
    types.filter_map(gap).collect()
}
