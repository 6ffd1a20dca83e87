//! Infers which workload is a finalizer's controller. Kubernetes records no such thing, so the
//! answer is only ever *likely*: it rests on who may update the type, and on names.

use std::collections::{BTreeSet, HashSet};

use crate::{
    ClusterState,
    builtin::{Builtin, is_kubernetes_own},
    details::Workload,
    graph::Node,
    wants::Wants,
};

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
        let rank = (is_explicit && (likeness > 0 || !is_kubernetes_own(resource)), likeness);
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

impl Controllers<'_> {
    /// What the inference rests on, as a clause.
    pub(crate) fn evidence(&self, object: Node<'_>) -> String {
        let rights = match self.suspects.first() {
            Some(suspect) => format!("its account {} may update", suspect.workload.account.name()),
            None if !self.is_complete => "no workload in the dump may update".into(),
            None if self.manager.is_some() => "no workload that fits that name may update".into(),
            None => "no workload in the cluster may update".into(),
        };
        let manager = self.manager.map(|name| format!("the field manager {name} set it, and "));
        format!("{}{rights} {}", manager.unwrap_or_default(), object.resource())
    }
}

fn words<'a>(texts: impl IntoIterator<Item = &'a str>) -> HashSet<String> {
    let words = texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    let is_telling =
        |word: &String| word.len() > 2 && !COMMON_WORDS.split(' ').any(|it| it == word);
    words.map(str::to_lowercase).filter(is_telling).collect()
}
