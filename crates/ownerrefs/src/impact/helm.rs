//! What Helm has to do with a delete: the release of `--helm`, or the releases to which the objects
//! of a manifest belong.

use std::collections::{BTreeSet, HashSet};

use api_types::{Error, Name, Result, Selector, split_api_version};
use ownership::{
    ClusterState,
    catalog::dead_group,
    impact::{Impact, Outcome},
    operators::helm::{self, Version},
    snapshot::Seen,
};
use reader::manifests::objects::Named;

use super::selection::{Selected, find};
use crate::{subject::Place, tools, warn};

#[derive(Clone, Default)]
pub struct Helm {
    /// The release of `--helm`.
    pub release: Option<Release>,
    /// The releases to which the objects of a manifest belong.
    pub owners: BTreeSet<Name>,
    /// The deletes that Helm might send in place of the named ones. The verdict covers them too.
    pub other_orders: Vec<(Version, Vec<Seen>)>,
}

#[derive(Clone)]
pub struct Release {
    pub name: Name,
    /// The version whose order the named objects are in.
    pub version: Version,
    /// The objects that it leaves for their resource policy.
    pub kept: Vec<Seen>,
    pub hooks: Vec<Hooks>,
    /// What it deletes only if no delete of the manifest was refused.
    pub last: Vec<Seen>,
}

/// The hooks of `pre-delete` or of `post-delete`.
#[derive(Clone)]
pub struct Hooks {
    pub event: &'static str,
    /// The kind and the name of each.
    pub objects: Vec<(String, Name)>,
}

/// Parses the name of a release, which goes into a label selector.
pub fn release_name(text: &str) -> Result<String, String> {
    let is_valid = !text.is_empty() && Selector::is_value(text);
    is_valid.then(|| text.into()).ok_or_else(|| "it is not the name of a Helm release".into())
}

/// The deletes that `helm uninstall` would send for the release of this name.
pub async fn uninstall(place: &Place, name: &str) -> Result<Selected> {
    if place.source.dump().is_some() {
        return Err(Error::usage(
            "--helm needs a cluster, as a release's record is a Secret and no Secret's data is read from a dump; give the release's manifest with -f",
        ));
    }
    let name = Name::new(&place.namespace, name);
    let driver = std::env::var("HELM_DRIVER").unwrap_or_default();
    let release = reader::helm::read(&place.source, &name, &driver).await?;
    let objects = |is_kept| {
        let documents = release.documents.iter().filter(move |it| it.is_kept == is_kept);
        documents.flat_map(|it| it.objects.iter().map(|object| (&*it.kind, object)))
    };
    objects(false).try_for_each(|(_, object)| require_served(place, object))?;
    let deleted = find(place, objects(false).map(|it| it.1)).await?;
    let deleted =
        Vec::from_iter(objects(false).zip(deleted).filter_map(|(it, found)| Some((it.0, found?))));
    let kept = existing(place, objects(true).map(|it| it.1)).await?;
    let is_replaced = |hook: &&Named| helm::replaces_hook(&hook.kind);
    let first = existing(place, release.pre_delete.iter().filter(is_replaced)).await?;
    let mut last = existing(place, release.post_delete.iter().filter(is_replaced)).await?;
    last.retain(|hook| first.iter().all(|it| it.meta.uid != hook.meta.uid));
    last.extend(release.records.iter().cloned());

    let in_order = |version: Version| {
        let (mut sorted, mut uids) = (Vec::from_iter(&deleted), HashSet::new());
        sorted.sort_by_cached_key(|(kind, _)| version.rank(kind));
        let all = first.iter().chain(sorted.into_iter().map(|it| &it.1)).chain(&last);
        (version, Vec::from_iter(all.filter(|it| uids.insert(&it.meta.uid)).cloned()))
    };
    let installed = tools::helm_version();
    let (version, named) = in_order(installed.unwrap_or(Version::Four));
    let other = installed.is_none().then(|| in_order(Version::Three));
    let other_orders = Vec::from_iter(other.filter(|(_, it)| !is_same(it, &named)));
    if !other_orders.is_empty() {
        warn(
            "neither Helm 3 nor Helm 4 is on PATH, so the order is Helm 4's, and the verdict covers both",
        );
    }
    let events =
        [(helm::PRE_DELETE, &release.pre_delete), (helm::POST_DELETE, &release.post_delete)];
    let hooks = events.into_iter().filter(|(_, hooks)| !hooks.is_empty()).map(|(event, hooks)| {
        let identity = |it: &Named| (it.kind.clone(), Name::new(&it.namespace, &it.name));
        Hooks { event, objects: hooks.iter().map(identity).collect() }
    });
    let release = Some(Release { name, version, kept, hooks: hooks.collect(), last });
    Ok(Selected { named, helm: Helm { release, other_orders, ..Helm::default() } })
}

async fn existing(place: &Place, named: impl Iterator<Item = &Named>) -> Result<Vec<Seen>> {
    Ok(find(place, named).await?.into_iter().flatten().collect())
}

/// Helm looks up the type of every object before it deletes the first.
fn require_served(place: &Place, Named { api_version, kind, name, .. }: &Named) -> Result<()> {
    let (group, version) = split_api_version(api_version);
    match place.catalog.find(group, kind) {
        Some(ty) if ty.versions().any(|it| it == version) => Ok(()),
        _ if place.catalog.unavailable().any(|it| it == group) => Err(dead_group(group)),
        _ => Err(Error::new(
            "NoSuchType",
            format!(
                "helm uninstall would fail, as the release has the {kind} {name} and the cluster does not serve that kind in {api_version}"
            ),
        )),
    }
}

fn is_same(a: &[Seen], b: &[Seen]) -> bool {
    a.iter().map(|it| &it.meta.uid).eq(b.iter().map(|it| &it.meta.uid))
}

impl Helm {
    /// For the objects of a manifest, of which Helm would keep those with these UIDs.
    pub(super) fn of_manifest(objects: &[Seen], kept: &HashSet<String>) -> Self {
        let owner = |Seen { meta, .. }: &Seen| {
            let get = |key| meta.annotations.get(key);
            Some(Name::new(get(helm::RELEASE_NAMESPACE)?, get(helm::RELEASE_NAME)?))
        };
        let mut helm =
            Self { owners: objects.iter().filter_map(owner).collect(), ..Self::default() };
        if helm.owners.is_empty() {
            return helm;
        }
        for version in Version::NEWEST_FIRST {
            let mut order =
                Vec::from_iter(objects.iter().filter(|it| !kept.contains(&it.meta.uid)).cloned());
            order.sort_by_cached_key(|it| version.rank(&it.resource.kind));
            let is_known = helm.other_orders.iter().any(|(_, it)| is_same(it, &order));
            if !is_known && !order.is_empty() && !is_same(objects, &order) {
                helm.other_orders.push((version, order));
            }
        }
        helm
    }

    /// If one of these deletes is refused, those that Helm sends before it gives up.
    pub fn sent_before_failure(
        &self,
        named: &[Seen],
        cluster: &ClusterState,
        impact: &Impact,
    ) -> Option<Vec<Seen>> {
        let last =
            HashSet::<_>::from_iter(self.release.as_ref()?.last.iter().map(|it| &it.meta.uid));
        let sent = named.iter().filter(|it| !last.contains(&it.meta.uid));
        let mut entries =
            sent.clone().filter_map(|it| impact.entry(cluster.find(&it.meta.uid)?.id));
        entries.any(|it| it.outcome == Outcome::Kept).then(|| sent.cloned().collect())
    }
}
