//! The object that `tree` and `why` are asked about, and its surroundings.

use std::collections::HashSet;

use clap::Args;
use common::{
    Cluster, Error, OwnerRef, Resource, Result,
    cli::{Global, dns_label},
};

use super::Pace;
use crate::{
    api,
    audit::{
        graph::{Graph, Node},
        scan,
    },
    catalog::Catalog,
    observe::lookup,
    snapshot::Seen,
};

#[derive(Debug, Args)]
pub struct SubjectArgs {
    /// The object, as kubectl takes it: deploy/web, or machinesets.cluster.x-k8s.io/workers
    #[arg(value_name = "KIND/NAME", required = true, num_args = 1..=2)]
    object: Vec<String>,

    /// The object's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = dns_label)]
    namespace: Option<String>,

    #[command(flatten)]
    pace: Pace,
}

pub struct Subject {
    pub cluster: Cluster,
    pub catalog: Catalog,
    pub object: Seen,
    /// Its namespace and all that is cluster-scoped; for a cluster-scoped object, everything.
    pub graph: Graph,
    guarded: HashSet<String>,
}

impl Subject {
    pub async fn load(global: &Global, args: SubjectArgs) -> Result<Self> {
        let words = args.object.join("/");
        let parts =
            words.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
        let (kind, name) = parts.ok_or_else(|| {
            Error::usage(format!("{words:?} should read KIND/NAME, such as deploy/web"))
        })?;
        let cluster = args.pace.connect(global).await?;
        let catalog = Catalog::load(&cluster).await?;
        let unknown =
            || Error::new("NoSuchType", format!("the cluster serves no resource type {kind:?}"));
        let resource = catalog.named(kind).ok_or_else(unknown)?.current();
        let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());
        let namespace = if resource.namespaced { namespace } else { "" };
        let absent = || {
            Error::new(
                "NotFound",
                format!("there is no {resource} {}", common::Name::new(namespace, name)),
            )
        };
        let object = Seen::clone(
            &*lookup::read(&cluster, resource, namespace, name).await?.ok_or_else(absent)?,
        );

        let progress = scan::progress_bar();
        let mut graph = scan::around(&cluster, &catalog, namespace, &progress).await;
        progress.finish_and_clear();
        let mut guarded = HashSet::new();
        match cluster.read(&api::all_guards()).await {
            Ok(policies) => guarded.extend(
                policies
                    .iter()
                    .filter_map(|policy| Some(policy.meta().ok()?.labels.get(api::GUARD)?.into())),
            ),
            // The scan lists that type too, and has said so.
            Err(_) if !graph.unseen.is_empty() => {}
            Err(error) => graph.unseen.push(error),
        }
        Ok(Self { cluster, catalog, object, graph, guarded })
    }

    pub fn is_guarded(&self, resource: &Resource) -> bool {
        self.guarded.contains(&resource.plural) || self.guarded.contains(&resource.to_string())
    }

    /// Whether the garbage collector can follow this reference from this child.
    pub fn is_usable(&self, child: Node<'_>, reference: &OwnerRef) -> bool {
        let ty = self.catalog.find(reference.group(), &reference.kind);
        self.catalog.verdict(reference).resolves()
            && ty.is_some_and(|ty| child.resource().namespaced || !ty.current().namespaced)
    }
}
