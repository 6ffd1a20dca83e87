//! `preflight --move`: what would `clusterctl move` leave behind?

use api_types::{Category, Error, Query, Result, text::count};
use common::{
    cli::{Exit, Global},
    output::{self, Style},
};
use ownership::{
    builtin::is_event,
    catalog::{Catalog, Type},
    clusterctl::{self, GROUP, Treatment},
};
use reader::{
    Source,
    filter::Filter,
    moves::{Site, treatment},
    unseen,
};

use crate::{
    conclude,
    report::{Report, verdict},
    source::{noun, say_reach},
};

pub async fn run(
    global: &Global,
    source: &Source,
    catalog: &Catalog,
    filter: &Filter,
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
    // A type that clusterctl sees bears on the others, even if it is out of scope.
    let types =
        catalog.types().filter(|ty| ty.supports(&["list", "delete"]) && !is_event(ty.current()));
    let types = types.map(|ty| (ty, treatment(ty).unwrap_or(Treatment::Root)));
    let is_wanted = |(ty, treatment): &(&Type, Treatment)| {
        *treatment != Treatment::Unseen || ty.current().namespaced && filter.covers(ty.current())
    };
    let types: Vec<_> = types.filter(is_wanted).collect();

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
        let left = clusterctl::left_behind(&site.objects).into_iter().filter(|(object, _)| {
            filter.covers(&object.resource) && filter.scope.selector.matches(&object.meta.labels)
        });
        findings.extend(left.map(|(object, finding)| (object.clone(), finding)));
        gaps.append(&mut site.unseen);
    }
    let total = format!(
        "A move of {} would leave {} behind.",
        count(clusters, "Cluster"),
        count(findings.len(), "object")
    );
    let mut report = Report::new(global.printer(style));
    findings.iter().try_for_each(|(object, finding)| report.add(object, finding))?;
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
    let exit = if findings.is_empty() { Exit::Success } else { Exit::Findings };
    verdict(&total, conclude(global, &unseen::distinct(gaps), exit), global.printer(style))
}
