//! What names say of which workload is a finalizer's controller.

use std::collections::HashSet;

use api_types::Resource;

use super::Suspect;
use crate::{
    details::Grant,
    operators::{self, Runs},
    workloads::Workload,
};

/// Words in the names of controllers, finalizers and field managers that tell none from another.
const COMMON_WORDS: &str = "api app apply apps cleanup client cluster com controller controllers delete deletion \
    dev edit example finalizer finalizers generator http internal k8s kube kubernetes main manager net none \
    operator org patch protection server side system unknown";

/// Words in the name of a workload that serves a product's controller, and is not that controller.
const HELPERS: [&str; 9] = [
    "admission",
    "webhook",
    "webhooks",
    "metrics",
    "exporter",
    "sidecar",
    "cainjector",
    "dashboard",
    "ui",
];

/// Parts of the names of programs that write whatever a manifest says, each with its own API group.
const APPLIERS: [(&str, Option<&str>); 13] = [
    ("argocd", Some("argoproj.io")),
    ("kustomize-controller", Some("kustomize.toolkit.fluxcd.io")),
    ("helm", Some("helm.")),
    ("velero", Some("velero.io")),
    ("ownerref-migrator", None),
    ("kubectl", None),
    ("clusterctl", None),
    ("before-first-apply", None),
    ("terraform", None),
    ("pulumi", None),
    ("openapi-generator", None),
    ("python", None),
    ("curl", None),
];

/// Whether a program of this name writes objects of this type only because a manifest says so.
pub(super) fn only_applies(name: &str, resource: &Resource) -> bool {
    let name = name.to_lowercase();
    APPLIERS.iter().any(|(part, group)| {
        name.contains(part) && !group.is_some_and(|it| resource.group.starts_with(it))
    })
}

pub(super) struct Clues<'c> {
    resource: &'c Resource,
    manager: Option<&'c str>,
    /// The telling words of the field manager, and of the finalizer.
    manager_words: HashSet<String>,
    finalizer_words: HashSet<String>,
    runs: Option<Runs>,
}

impl<'c> Clues<'c> {
    pub(super) fn new(
        resource: &'c Resource,
        finalizer: &str,
        manager: Option<&'c str>,
        runs: Option<Runs>,
    ) -> Self {
        Self {
            resource,
            manager,
            manager_words: words(manager),
            finalizer_words: words([finalizer]),
            runs,
        }
    }

    /// The workloads that fit best, and whether anything but their rights speaks for them.
    pub(super) fn best<'a>(
        &self,
        mut suspects: Vec<Suspect<'a>>,
        grants: &[Grant<'_>],
    ) -> (Vec<Suspect<'a>>, bool) {
        let parts = self.runs.map_or(&[][..], Runs::names);
        let is_named = |it: &Suspect<'_>| has_part(&it.workload, parts);
        let idle_account = self.idle_account(&suspects, grants);
        if suspects.iter().any(is_named) {
            suspects.retain(is_named);
        } else {
            suspects.retain(|it| !self.is_another_program(&it.workload));
        }
        let best = suspects.iter().map(|it| self.rank(it)).max().unwrap_or_default();
        suspects.retain(|it| self.rank(it) == best);
        let Rank { is_manager, has_own_rights, likeness, .. } = best;
        let resembles_manager =
            suspects.iter().map(|it| shared(&self.manager_words, &it.workload)).max().unwrap_or(0);
        if is_manager || suspects.iter().any(is_named) {
            (suspects, true)
        } else if idle_account > resembles_manager
            || !has_own_rights && likeness == 0 && !self.manager_words.is_empty()
        {
            // The controller has a name of its own, and no workload is like it.
            (Vec::new(), false)
        } else {
            let is_likely = likeness > 0 || has_own_rights && !self.is_manager_a_stranger();
            (suspects, is_likely)
        }
    }

    /// Whether the workload is known to be some other program than this finalizer's controller.
    fn is_another_program(&self, workload: &Workload<'_>) -> bool {
        let is_ours = self.runs.is_some_and(|it| matches!(it, Runs::Only(_)));
        // Cluster API's own managers may write the types of every provider.
        let is_providers = self.resource.group.ends_with("infrastructure.cluster.x-k8s.io");
        is_ours
            || own_names(workload).any(|name| only_applies(name, self.resource))
            || is_providers
                && has_part(
                    workload,
                    &["capi-controller", "cluster-api-controller", "kubeadm-control-plane"],
                )
            || self.runs.is_some()
                && operators::controller_names().any(|parts| has_part(workload, parts))
    }

    /// How much the field manager resembles an account that has the rights, and that nothing runs under.
    fn idle_account(&self, suspects: &[Suspect<'_>], grants: &[Grant<'_>]) -> usize {
        let is_idle = |grant: &&Grant<'_>| {
            !suspects.iter().any(|it| grant.is_for(&it.workload.template.account))
        };
        let idle = grants.iter().filter(|it| it.is_explicit).filter(is_idle);
        idle.map(|it| words([it.account.name()]).intersection(&self.manager_words).count())
            .max()
            .unwrap_or(0)
    }

    /// Whether the field manager is named like a workload of its own, and not after the type's product.
    fn is_manager_a_stranger(&self) -> bool {
        self.manager.is_some_and(|it| it.ends_with("-controller") || it.ends_with("-operator"))
            && !self.manager_words.is_empty()
            && self.manager_words.is_disjoint(&words([&*self.resource.group]))
    }

    fn rank(&self, Suspect { workload, grants }: &Suspect<'_>) -> Rank {
        let likeness =
            2 * shared(&self.manager_words, workload) + shared(&self.finalizer_words, workload);
        let name = workload.node.name();
        Rank {
            is_manager: !self.manager_words.is_empty()
                && own_names(workload).any(|it| Some(it) == self.manager),
            // Most operators may update Secrets and ConfigMaps, so that right says little.
            has_own_rights: grants.iter().any(|it| it.is_explicit)
                && (likeness > 0 || !self.resource.is_built_in()),
            likeness,
            is_main: !name.split('-').any(|word| HELPERS.contains(&word)),
            has_its_name: Some(name) == self.manager,
        }
    }
}

/// The fields are compared in this order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The workload, its image or its command has the field manager's very name.
    is_manager: bool,
    has_own_rights: bool,
    likeness: usize,
    is_main: bool,
    has_its_name: bool,
}

fn own_names<'a>(workload: &Workload<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    workload.template.programs.iter().map(String::as_str).chain([workload.node.name()])
}

fn has_part(workload: &Workload<'_>, parts: &[&str]) -> bool {
    own_names(workload).any(|name| parts.iter().any(|part| name.contains(part)))
}

/// How many of these words are in the names of the workload, its account or its namespace.
fn shared(wanted: &HashSet<String>, workload: &Workload<'_>) -> usize {
    let account = &workload.template.account;
    words(own_names(workload).chain([account.namespace(), account.name()]))
        .intersection(wanted)
        .count()
}

fn words<'a>(texts: impl IntoIterator<Item = &'a str>) -> HashSet<String> {
    let words = texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    let is_telling =
        |word: &String| word.len() > 2 && !COMMON_WORDS.split(' ').any(|it| it == word);
    words.map(str::to_lowercase).filter(is_telling).collect()
}
