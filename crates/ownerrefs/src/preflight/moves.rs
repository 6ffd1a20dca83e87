//! `preflight --move`: would `clusterctl move` work, and what would it leave behind?

use std::sync::Arc;

use api_types::{Category, Error, Query, Result, text::count};
use common::{
    cli::Exit,
    output::{self, Style},
};
use ownership::{
    catalog::Catalog,
    clusterctl::{self, GROUP, Treatment},
    findings::{Code, Fault, Finding, Level, target::Lack},
    snapshot::Seen,
};
use reader::{
    Source, Survey,
    filter::Filter,
    moves::{self, Site, treatment},
    unseen,
};

use super::target::Target;
use crate::{
    Program, conclude,
    report::{Report, verdict},
    source::{noun, say_reach},
    why::commands::Shell,
};

pub async fn run(
    program: Program<'_>,
    source: &Source,
    catalog: &Arc<Catalog>,
    filter: &Filter,
    target: Option<Target>,
    style: Style,
) -> Result<Exit> {
    let mut gaps = match source.dump() {
        Some(dump) => dump.problems.clone(),
        None => catalog.gaps(|group| filter.may_cover(group)),
    };
    if catalog.find(GROUP, "Cluster").is_none_or(|ty| ty.crd.is_none()) {
        let cause = gaps.iter().find(|gap| gap.message.contains("customresourcedefinitions"));
        let message = match cause {
            Some(error) => format!("what moves depends on the labels of the CRDs: {error}"),
            None => format!(
                "{} has no CRD clusters.{GROUP}, and what moves depends on the CRDs",
                noun(source)
            ),
        };
        return Err(Error::new("NoSuchType", message));
    }
    let types = moves::types(catalog, filter);
    let mut both = match target {
        Some(target) => Some((Survey::on_demand(source, catalog.clone()).await, target)),
        None => None,
    };

    let (mut findings, mut clusters, mut assumed) = (Vec::new(), 0, 0);
    for namespace in Query::spread(&filter.scope.namespaces) {
        let namespace = if namespace.is_empty() { source.default_namespace() } else { namespace };
        let mut site = Site::read(source, catalog, namespace, types.clone()).await;
        let found = site.objects.iter().filter(|object| object.is(GROUP, "Cluster")).count();
        if found == 0 {
            source.require_namespace(namespace).await?;
            let message = format!("there is no Cluster in the namespace {namespace}");
            let failure =
                site.unseen.iter().find(|it| unseen::is_about(it, "clusters.cluster.x-k8s.io"));
            return Err(failure.cloned().unwrap_or(Error::new(Category::NotFound, message)));
        }
        clusters += found;
        assumed += site.assume_owners(catalog, |ty| treatment(ty) != Some(Treatment::Unseen));
        let forecast = clusterctl::forecast(&site.objects);
        // What stops the move stops it for every object, in scope or not.
        let in_scope = forecast.findings.into_iter().filter(|(object, finding)| {
            finding.code() != Code::LeftBehind
                || filter.covers(&object.resource)
                    && filter.scope.selector.matches(&object.meta.labels)
        });
        findings.extend(in_scope.map(|(object, finding)| (object.clone(), finding)));
        if let Some((survey, target)) = &mut both {
            findings.extend(target.lacks(survey, &forecast.moved).await?);
        }
        gaps.append(&mut site.unseen);
    }
    let target = both.map(|(_, target)| target);
    gaps.extend(target.iter().flat_map(Target::unseen));

    let (mut report, shell) =
        (Report::new(program.global.printer(style)), Shell::new(program, None));
    let is_copied =
        findings.iter().any(|(_, it)| matches!(it.fault, Fault::Target(Lack::FreeName)));
    for (object, finding) in &findings {
        let shell = match finding.fault {
            Fault::Target(_) => target.as_ref().and_then(|it| it.shell.as_ref()),
            // Whether it is safe to unpause depends on the copy, and on all of the cluster as it is now.
            Fault::Paused { .. } if is_copied || source.dump().is_some() || !gaps.is_empty() => {
                None
            }
            _ => Some(&shell),
        };
        let command = shell.zip(finding.command(object)).map(|(shell, it)| shell.command(&it));
        report.add_with(object, finding, command)?;
    }
    let exit = if report.count(Level::Error) == 0 { Exit::Success } else { Exit::Findings };
    report.finish()?;
    if assumed > 0 {
        output::say(&format!(
            "This assumes that {} that could not be read would move.",
            count(assumed, "owner")
        ));
    }
    // On a cluster, the read that failed is a gap already.
    if assumed > 0 && gaps.is_empty() && source.dump().is_some() {
        gaps.push(Error::new("Incomplete", "the dump does not show whether those owners exist"));
    }
    say_reach(source);
    let exit = conclude(program.global, &unseen::distinct(gaps), exit);
    let checks_target = target.is_some_and(|it| it.unseen().is_empty());
    verdict(&total(clusters, &findings, checks_target), exit, program.global.printer(style))
}

fn total(clusters: usize, findings: &[(Seen, Finding)], has_read_target: bool) -> String {
    let with = |code, level| {
        findings.iter().filter(|(_, it)| (it.code(), it.level()) == (code, level)).count()
    };
    let mut text = format!(
        "A move of {} would leave {} behind.",
        count(clusters, "Cluster"),
        count(with(Code::LeftBehind, Level::Error), "object")
    );
    if let blocks @ 1.. = with(Code::MoveBlocked, Level::Error) {
        text += &format!(" {} would stop it.", count(blocks, "object"));
    }
    text + &match [Level::Error, Level::Warning].map(|level| with(Code::TargetNotReady, level)) {
        [0, 0] if has_read_target => " The target is ready.".into(),
        [0, 0] => String::new(),
        [0, doubts] => format!(" No controller was found for {}.", count(doubts, "finalizer")),
        _ => " The target is not ready.".into(),
    }
}
