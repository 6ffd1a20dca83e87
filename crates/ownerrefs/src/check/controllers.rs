//! The part of `check` that takes more than references: hosts, their guard, and the finalizers of
//! Kinship's controllers. It reads nothing where the scan has seen neither.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use api_types::{Error, Query};
use futures::{StreamExt, stream};
use ownership::{
    catalog::Catalog,
    clusterctl::{METAL3, Object, Treatment},
    findings::{
        Finding,
        controllers::{Held, controller_name, have_controllers, no_controller},
        hosts,
    },
    graph::{Graph, Node},
    snapshot::{Owner, Seen},
};
use reader::{
    Source, Survey,
    filter::Filter,
    lookup::{self, LOOKUPS_AT_ONCE},
    moves,
};

use crate::source::all_crds;

#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<(Seen, Finding)>,
    /// The hosts that could not be read.
    pub unseen: Vec<Error>,
    /// The questions whose answer is in objects outside the scope that could not be read.
    pub unjudged: BTreeSet<String>,
}

/// `graph` has the objects in scope.
pub async fn check(
    source: &Source,
    catalog: &Arc<Catalog>,
    filter: &Filter,
    graph: &Graph,
) -> Outcome {
    let mut outcome = Outcome::default();
    let all_hosts = outcome.read_hosts(source, catalog, filter, graph).await;
    let consumed = all_hosts.iter().filter(|host| {
        host.spec.consumer.as_ref().is_some_and(|it| filter.covers_owner_group(it.group()))
    });
    let lookups =
        Vec::from_iter(consumed.map(|host| missing_consumer(source, catalog, graph, host)));
    for result in stream::iter(lookups).buffered(LOOKUPS_AT_ONCE).collect::<Vec<_>>().await {
        match result {
            Ok(found) => outcome.findings.extend(found),
            Err(kind) => {
                outcome.unjudged.insert(format!(
                    "whether the hosts' consumers exist, as {kind} objects could not be read"
                ));
            }
        }
    }

    let owned =
        all_hosts.iter().filter_map(|host| Some((&host.seen, hosts::reference_to_machine(host)?)));
    let owned = Vec::from_iter(owned.filter(|(_, owner)| filter.covers_owner_group(owner.group())));
    let finalizers = our_finalizers(catalog, filter, graph);
    if owned.is_empty() && finalizers.is_empty() {
        return outcome;
    }
    let mut survey = Survey::on_demand(source, catalog.clone()).await;
    if !owned.is_empty() {
        survey.read(hosts::guard_queries().into()).await;
    }
    for (host, owner) in owned {
        match hosts::is_guarded(&survey.cluster, &host.resource, &host.meta.namespace) {
            Some(true) => {}
            Some(false) => outcome.findings.push((host.clone(), hosts::unguarded(owner))),
            None => {
                outcome.unjudged.insert(
                    "whether hosts are guarded, as the admission policies could not be read".into(),
                );
            }
        }
    }

    survey.read_all(|cluster| have_controllers(cluster, finalizers.keys()).1).await;
    let (answers, _) = have_controllers(&survey.cluster, finalizers.keys());
    for ((Held { finalizer, .. }, nodes), answer) in finalizers.iter().zip(answers) {
        match answer {
            Some(true) => {}
            Some(false) => outcome.findings.extend(nodes.iter().map(|node| {
                let object = node.seen();
                let finding = no_controller(&object, finalizer);
                (object, finding)
            })),
            None => {
                outcome.unjudged.insert(format!("whether {finalizer} has a controller, as the roles and workloads could not be read"));
            }
        }
    }
    outcome
}

impl Outcome {
    /// The hosts in scope that are not being deleted.
    async fn read_hosts(
        &mut self,
        source: &Source,
        catalog: &Catalog,
        filter: &Filter,
        graph: &Graph,
    ) -> Vec<Object> {
        let mut hosts = Vec::new();
        let resource = catalog.find(METAL3, "BareMetalHost").map(|ty| ty.current());
        let Some(resource) =
            resource.filter(|it| graph.nodes().any(|node| node.resource().same_type(it)))
        else {
            return hosts;
        };
        for namespace in Query::spread(&filter.scope.namespaces) {
            let query = Query::all(resource, namespace).labels(filter.scope.selector.to_string());
            match moves::list(source, &query, Treatment::Seen).await {
                Ok(found) => hosts.extend(found),
                Err(error) => self.unseen.push(error),
            }
        }
        hosts.retain(|host| !host.seen.meta.is_deleting());
        hosts.sort_by_key(|host| host.seen.meta.key());
        hosts
    }
}

/// The finding on a host whose consumer is gone. The error is the kind that could not be read.
async fn missing_consumer<'a>(
    source: &Source,
    catalog: &Catalog,
    graph: &Graph,
    host: &'a Object,
) -> Result<Option<(Seen, Finding)>, &'a str> {
    let (Some(consumer), namespace) = (&host.spec.consumer, &host.spec.consumer_namespace) else {
        return Ok(None);
    };
    let ty = catalog.find(consumer.group(), &consumer.kind);
    // A consumerRef with no kind or no API version does not say where to look.
    if consumer.kind.is_empty()
        || consumer.api_version.is_empty()
        || ty.is_some_and(|ty| graph.named(ty.current(), namespace, &consumer.name).is_some())
    {
        return Ok(None);
    }
    // The two reads are boxed, as few hosts come here and there is a future for every host.
    let found = Box::pin(lookup::owner(source, catalog, namespace, consumer)).await;
    // A dump's types are only those of its objects and of their owners, unless it has the CRDs.
    if matches!(found, Owner::Unknown(_))
        || ty.is_none() && source.dump().is_some() && all_crds(source, catalog).is_none()
    {
        return Err(&consumer.kind);
    }
    let Some(finding) = hosts::of_consumer(host, &found) else { return Ok(None) };
    // A provider releases the host just before its machine goes, so the list may be out of date.
    let again = Box::pin(moves::list(source, &host.seen.target().query(), Treatment::Seen)).await;
    let again = again.map_err(|_| &*host.seen.resource.kind)?;
    let is_unchanged = again.iter().any(|it| it.spec.consumer == host.spec.consumer);
    Ok(is_unchanged.then(|| (host.seen.clone(), finding)))
}

fn our_finalizers<'a>(
    catalog: &Catalog,
    filter: &Filter,
    graph: &'a Graph,
) -> BTreeMap<Held<'a>, Vec<Node<'a>>> {
    let mut finalizers = BTreeMap::<_, Vec<_>>::new();
    for node in graph.originals(catalog) {
        for finalizer in node.finalizers().iter().filter(|it| controller_name(it).is_some()) {
            let held = Held { resource: node.resource(), namespace: node.namespace(), finalizer };
            finalizers.entry(held).or_default().push(node);
        }
    }
    finalizers.retain(|held, _| filter.covers_owner_group(&held.resource.group));
    finalizers
}
