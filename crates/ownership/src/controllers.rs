//! Infers which workload is a finalizer's controller. Kubernetes records no such thing, so the
//! answer is only ever *likely*: it rests on who may update the type, and on names.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use api_types::Resource;

use crate::{ClusterState, builtin::Builtin, details::Workload, graph::Node, wants::Wants};

/// Words in the names of controllers, finalizers and field managers that tell none from another.
const COMMON_WORDS: &str = "app apply apps cleanup client com controller controllers delete deletion \
    dev edit example finalizer finalizers generator helm http internal k8s kube kubectl kubernetes \
    main manager net none openapi operator org patch protection python requests server side system \
    unknown urllib";

pub(crate) struct Controllers<'a> {
    /// The field manager that put the finalizer on.
    pub manager: Option<&'a str>,
    /// The workloads that fit best. If there are none, the controller is likely gone.
    pub suspects: Vec<Suspect<'a>>,
    /// Whether anything speaks for them but rights that many workloads have.
    pub is_likely: bool,
    /// Whether every role and workload was seen. If not, no controller can be called gone.
    pub is_complete: bool,
}

pub(crate) struct Suspect<'a> {
    pub node: Node<'a>,
    pub workload: &'a Workload,
    /// The UIDs of each role and binding that let it update the type.
    pub grants: Vec<[&'a str; 2]>,
}

/// `None` until all that it takes has been read. `sample` is an object of the same type with the
/// same finalizer, whose field managers stand for those of `object`.
pub(crate) fn infer<'a>(
    cluster: &'a ClusterState,
    (object, sample): (Node<'_>, Node<'_>),
    finalizer: &str,
    wants: &mut Wants,
) -> Option<Controllers<'a>> {
    let (details, resource, namespace) = (&cluster.details, object.resource(), object.namespace());
    wants.add(sample.query().metadata());
    let mut is_complete = true;
    let mut has_read = |builtins: &[Builtin], namespace: &str| {
        builtins.iter().for_each(|builtin| wants.all(*builtin, namespace));
        is_complete &= builtins.iter().all(|builtin| details.covers(*builtin, namespace, None));
        builtins.iter().all(|builtin| details.has_read(*builtin, namespace))
    };
    let knows_rights = has_read(&[Builtin::ClusterRole, Builtin::ClusterRoleBinding], "")
        & (namespace.is_empty() || has_read(&[Builtin::Role, Builtin::RoleBinding], namespace));
    let grants = details.rbac.updaters(resource, namespace);
    let homes: BTreeSet<_> = grants.iter().map(|grant| grant.account.namespace()).collect();
    let unread = homes.into_iter().filter(|home| !has_read(&Builtin::WORKLOADS, home)).count();
    if !knows_rights || unread > 0 {
        return None;
    }

    let manager = details.metadata(sample.uid()).and_then(|found| found.managers.get(finalizer));
    let manager = manager.map(String::as_str);
    let (telling, hints) = (words(manager), words([finalizer]));
    let ranked = details.workloads.iter().filter_map(|workload| {
        let grants: Vec<_> = grants.iter().filter(|it| it.is_for(&workload.account)).collect();
        let is_explicit = grants.iter().map(|grant| grant.is_explicit).max()?;
        let account = [workload.account.namespace(), workload.account.name()];
        let names = words(workload.names.iter().map(String::as_str).chain(account));
        let likeness =
            2 * names.intersection(&telling).count() + names.intersection(&hints).count();
        // Most operators may update Secrets and ConfigMaps, so that right says little.
        let rank = (is_explicit && (likeness > 0 || !resource.is_built_in()), likeness);
        let grants = grants.iter().map(|grant| grant.rests_on).collect();
        Some((rank, Suspect { node: cluster.find(&workload.uid)?, workload, grants }))
    });
    let ranked: Vec<_> = ranked.collect();
    let best = ranked.iter().map(|(rank, _)| *rank).max().unwrap_or_default();
    let is_likely = best != (false, 0);
    // A manager with a name of its own, and no workload like it: broad rights are no evidence.
    let fits = |(rank, _): &(_, _)| *rank == best && (is_likely || telling.is_empty());
    let mut suspects: Vec<_> = ranked.into_iter().filter(fits).map(|(_, it)| it).collect();
    suspects.sort_by_key(|suspect| (suspect.node.namespace(), suspect.node.name()));
    Some(Controllers { manager, suspects, is_likely, is_complete })
}

/// What the search for a finalizer's controller rests on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Evidence {
    /// The field manager that put the finalizer on.
    pub manager: Option<String>,
    /// The type of the objects that have the finalizer.
    pub resource: Arc<Resource>,
    pub updaters: Updaters,
}

/// Who may update a type.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Updaters {
    /// The likely controller may, through the ServiceAccount of this name.
    Account(String),
    /// Only workloads whose rights take in many types may.
    Broad,
    /// No workload may, or none that resembles the field manager.
    None,
    /// No workload in the dump may, but the dump may lack some.
    NoneSeen,
    /// The roles and workloads could not be read.
    Unread,
}

impl Evidence {
    pub(crate) fn without_manager(object: Node<'_>, updaters: Updaters) -> Self {
        Self { manager: None, resource: object.resource().clone(), updaters }
    }
}

impl Controllers<'_> {
    pub(crate) fn evidence(&self, object: Node<'_>) -> Evidence {
        let updaters = match self.suspects.first() {
            Some(suspect) => Updaters::Account(suspect.workload.account.name().into()),
            None if self.is_complete => Updaters::None,
            None => Updaters::NoneSeen,
        };
        Evidence {
            manager: self.manager.map(String::from),
            ..Evidence::without_manager(object, updaters)
        }
    }
}

fn words<'a>(texts: impl IntoIterator<Item = &'a str>) -> HashSet<String> {
    let words = texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    let is_telling =
        |word: &String| word.len() > 2 && !COMMON_WORDS.split(' ').any(|it| it == word);
    words.map(str::to_lowercase).filter(is_telling).collect()
}
