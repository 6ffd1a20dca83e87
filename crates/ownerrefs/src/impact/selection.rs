//! Which objects the delete names: the arguments and flags of `kubectl delete`.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::PathBuf,
};

use api_types::{
    Category, Error, Meta, Name, Query, Result, Selector, split_api_version, text::count,
};
use clap::{ArgAction, Args, builder::BoolishValueParser};
use futures::{StreamExt, TryStreamExt, stream};
use ownership::{
    builtin::Builtin,
    catalog::dead_group,
    operators::helm::{RELEASE_NAME, RELEASE_NAMESPACE},
    snapshot::Seen,
};
use reader::{
    dump::not_gathered,
    manifests::objects::{self, Named},
};

use super::{
    fields::FieldSelector,
    helm::{self, Helm},
};
use crate::{
    source::{SourceArgs, noun},
    subject::{FEW_NAMESPACES, Place, kinds_and_names},
    tools, warn,
};

const READS_AT_ONCE: usize = 8;
/// From this many named objects of one type, listing the type is cheaper than asking for each.
const LIST_FROM: usize = 10;
/// The arguments that find objects by their kind, which a manifest rules out.
const BY_KIND: [&str; 4] = ["objects", "all", "all_namespaces", "field_selector"];

#[derive(Debug, Args)]
pub struct Selection {
    /// The objects, as kubectl delete takes them: ns/shop, `cluster a b`, or deploy,sts with -l or --all
    #[arg(value_name = "KIND/NAME", required_unless_present_any = ["filename", "kustomize", "helm"])]
    objects: Vec<String>,

    /// Take the objects in this manifest: a YAML or JSON file, a folder, or - for standard input (repeatable)
    #[arg(short, long, value_name = "PATH", conflicts_with_all = BY_KIND)]
    filename: Vec<PathBuf>,

    /// Take the objects that `kubectl kustomize` gives for this folder
    #[arg(short, long, value_name = "PATH", conflicts_with_all = BY_KIND, conflicts_with_all = ["filename", "recursive"])]
    kustomize: Option<PathBuf>,

    /// Take what `helm uninstall` would delete of this release, in Helm's order
    #[arg(long, value_name = "RELEASE", value_parser = helm::release_name, conflicts_with_all = BY_KIND, conflicts_with_all = ["filename", "kustomize", "selector"])]
    pub helm: Option<String>,

    /// With -f, also read a folder's subfolders
    #[arg(short = 'R', long)]
    recursive: bool,

    /// Take the objects of the given kinds that have these labels, such as app=db
    #[arg(short = 'l', long, conflicts_with = "all")]
    selector: Option<Selector>,

    /// Take the objects of the given kinds that have these fields, such as status.phase=Failed
    #[arg(long, value_name = "SELECTOR", conflicts_with = "all")]
    field_selector: Option<FieldSelector>,

    /// Take every object of the given kinds
    #[arg(long)]
    all: bool,

    /// With a selector or --all, look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Skip named objects that do not exist, and succeed even if nothing matches
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_default_value = true, hide_possible_values = true)]
    pub ignore_not_found: bool,
}

/// A selection that makes sense, with its files read.
pub struct Checked(Selection, Vec<Named>);

/// The objects that a selection names.
pub struct Selected {
    /// Each object once, in the order in which kubectl or Helm would delete them.
    pub named: Vec<Seen>,
    pub helm: Helm,
}

impl Selection {
    fn takes_lists(&self) -> bool {
        self.all || self.selector.is_some() || self.field_selector.is_some()
    }

    pub fn checked(self, source: &SourceArgs) -> Result<Checked> {
        source.check_beside(&self.filename)?;
        if !self.filename.is_empty() {
            let named = objects::read(&self.filename, self.recursive)?;
            return Ok(Checked(self, named));
        }
        if let Some(folder) = &self.kustomize {
            let named = tools::kustomize(folder)?;
            return Ok(Checked(self, named));
        }
        if self.helm.is_some() {
            return Ok(Checked(self, Vec::new()));
        }
        let only_kinds = matches!(&self.objects[..], [kinds] if !kinds.contains('/'));
        let problem = match (self.takes_lists(), only_kinds) {
            (true, true)
                if self.field_selector.is_none()
                    && self.selector.as_ref().is_some_and(Selector::is_empty) =>
            {
                "the selector is empty; to take every object, give --all"
            }
            (true, true) => return Ok(Checked(self, Vec::new())),
            (true, false) if self.field_selector.is_some() => {
                "with --field-selector, give kinds and no names, such as pods"
            }
            (true, false) => "with -l or --all, give kinds and no names, such as deploy,sts",
            (false, true) => "give a name too, or -l, or --all",
            (false, false) if self.all_namespaces => {
                "-A needs -l or --all, as a name is looked up in one namespace"
            }
            (false, false) => {
                return kinds_and_names(&self.objects)
                    .map(drop)
                    .map(|()| Checked(self, Vec::new()));
            }
        };
        Err(Error::usage(problem))
    }
}

impl Checked {
    /// Passes over the kinds that are not served, if a CRD that is gone is named too. That is what
    /// an interrupted delete of both leaves.
    pub fn without_removed_kinds(mut self, Place { catalog, .. }: &Place) -> Self {
        let words = self.0.objects.clone();
        let pairs = kinds_and_names(&words).unwrap_or_default();
        let is_removed = |(kind, name): &(&str, &str)| {
            catalog.named(kind).is_some_and(|it| Builtin::Crd.is(it.current()))
                && catalog.named(name).is_none()
        };
        if pairs.iter().any(is_removed) {
            let (served, others): (Vec<_>, Vec<_>) =
                pairs.into_iter().partition(|(kind, _)| catalog.named(kind).is_some());
            let words = |pairs: Vec<_>| {
                Vec::from_iter(pairs.into_iter().map(|(kind, name)| format!("{kind}/{name}")))
            };
            if !others.is_empty() {
                warn(&format!("no such type, and passed over: {}", words(others).join(", ")));
            }
            self.0.objects = words(served);
        }
        self
    }

    pub async fn objects(self, place: &Place) -> Result<Selected> {
        let Self(flags, manifest) = &self;
        if let Some(release) = &flags.helm {
            return match helm::uninstall(place, release).await {
                Err(error) if flags.ignore_not_found && error.is(Category::NotFound) => {
                    Ok(Selected { named: Vec::new(), helm: Helm::default() })
                }
                selected => selected,
            };
        }
        let fields = flags.field_selector.as_ref().filter(|_| place.source.dump().is_some());
        fields.map(FieldSelector::check_for_dump).transpose()?;
        let mut absent = Vec::new();
        let queries = if !manifest.is_empty() {
            in_manifest(place, manifest, &mut absent)?
        } else if flags.takes_lists() {
            self.lists(place).await?
        } else {
            place.queries(&flags.objects).await?
        };
        let answers = read_all(place, &queries).await?;
        for (query, _) in queries.iter().zip(&answers).filter(|(_, found)| found.is_empty()) {
            match &query.name {
                Some(_) if manifest.is_empty() && !flags.ignore_not_found => {
                    return Err(place.not_found(query).await);
                }
                Some(name) => absent.push(format!(
                    "{} {}",
                    query.resource.kind,
                    Name::new(&query.namespace, name)
                )),
                None => {}
            }
        }
        let mut said = HashSet::new();
        absent.retain(|name| said.insert(name.clone()));
        if !absent.is_empty() {
            warn(&format!(
                "not in {}, and passed over: {}",
                noun(&place.source),
                absent.join(", ")
            ));
        }
        let kept = Vec::from_iter(manifest.iter().filter(|named| named.is_kept_by_helm));
        if !kept.is_empty() {
            warn(&format!(
                "`helm uninstall` would leave {} annotated helm.sh/resource-policy: keep; like \
                 `kubectl delete`, this answer counts those as deleted",
                count(kept.len(), "object")
            ));
        }

        let selector = flags.selector.clone().unwrap_or_default();
        let mut uids = HashSet::new();
        let is_wanted = |it: &Seen| {
            selector.matches(&it.meta.labels)
                && fields.is_none_or(|fields| fields.matches(&it.meta))
                && uids.insert(it.meta.uid.clone())
        };
        let objects: Vec<_> = answers.into_iter().flatten().filter(is_wanted).collect();
        let is_in_namespace = |query: &Query| query.namespace == place.namespace;
        if objects.is_empty() && queries.iter().any(is_in_namespace) {
            place.source.require_namespace(&place.namespace).await?;
        }
        if objects.is_empty() && !flags.ignore_not_found {
            let scope = if flags.all_namespaces {
                "any namespace".into()
            } else {
                format!("the namespace {}", place.namespace)
            };
            return Err(Error::new(
                "NotFound",
                format!("no object matches, in {scope} or cluster-scoped"),
            ));
        }
        let helm = match manifest.is_empty() {
            true => Helm::default(),
            false => {
                let kept = find(place, kept.into_iter()).await?.into_iter().flatten();
                Helm::of_manifest(&objects, &kept.map(|it| it.meta.uid).collect())
            }
        };
        Ok(Selected { named: objects, helm })
    }

    async fn lists(&self, place: &Place) -> Result<Vec<Query>> {
        let namespace = if self.0.all_namespaces { "" } else { &place.namespace };
        let labels = self.0.selector.as_ref().map(ToString::to_string).unwrap_or_default();
        let fields = self.0.field_selector.as_ref().map_or("", |it| &it.text);
        let mut queries = Vec::new();
        for kind in self.0.objects[0].split(',') {
            let types = place.types(kind).await?.into_iter();
            queries.extend(types.map(|ty| Query {
                fields: fields.into(),
                ..Query::all(ty.current(), namespace).metadata().labels(&*labels)
            }));
        }
        Ok(queries)
    }
}

/// An object's own namespace comes before `-n`, as it does for `helm uninstall`. There is no query
/// for an object whose type is not served.
fn query_for(
    place: &Place,
    Named { api_version, kind, namespace, name, .. }: &Named,
) -> Option<Query> {
    let ty = place.catalog.find(split_api_version(api_version).0, kind)?;
    let namespace = if namespace.is_empty() { &place.namespace } else { namespace };
    Some(Query::one(ty.current(), namespace, name).metadata())
}

/// For each of these, the object, if it exists.
pub(super) async fn find(
    place: &Place,
    named: impl Iterator<Item = &Named>,
) -> Result<Vec<Option<Seen>>> {
    let all = Vec::from_iter(named.map(|it| query_for(place, it)));
    let queries = Vec::from_iter(all.iter().flatten().cloned());
    let mut answers = read_all(place, &queries).await?.into_iter();
    Ok(all.iter().map(|query| query.as_ref().and_then(|_| answers.next()?.pop())).collect())
}

fn in_manifest(place: &Place, manifest: &[Named], absent: &mut Vec<String>) -> Result<Vec<Query>> {
    let mut queries = Vec::new();
    for named @ Named { api_version, kind, namespace, name, .. } in manifest {
        let (group, _) = split_api_version(api_version);
        match query_for(place, named) {
            Some(query) => queries.push(query),
            None if place.catalog.unavailable().any(|it| it == group) => {
                return Err(dead_group(group));
            }
            None if place.source.dump().is_some() => return Err(not_gathered(kind)),
            None => absent.push(format!(
                "{kind} {} (no such type in {api_version})",
                Name::new(namespace, name)
            )),
        }
    }
    Ok(queries)
}

/// What each of the queries finds.
pub async fn read_all(place: &Place, queries: &[Query]) -> Result<Vec<Vec<Seen>>> {
    let listed = &read_from_lists(place, queries).await;
    let answer = async |query| match listed.get(query) {
        Some(found) => Ok(found.clone()),
        None => read(place, query, |_| true).await,
    };
    stream::iter(queries).map(answer).buffered(READS_AT_ONCE).try_collect().await
}

/// Answers the reads by name of which there are many for one type. Those of a list that fails are
/// left unanswered, as RBAC may allow a name and not the list.
async fn read_from_lists<'a>(place: &Place, queries: &'a [Query]) -> HashMap<&'a Query, Vec<Seen>> {
    let mut by_type = BTreeMap::<_, HashMap<_, _>>::new();
    for query in queries.iter().filter(|_| place.source.dump().is_none()) {
        if let Some(name) = &query.name {
            by_type.entry(&query.resource).or_default().insert((&*query.namespace, &**name), query);
        }
    }
    let mut lists = Vec::new();
    for (resource, named) in by_type.iter().filter(|(_, named)| named.len() >= LIST_FROM) {
        let namespaces = BTreeSet::from_iter(named.keys().map(|(namespace, _)| *namespace));
        let namespaces = if namespaces.len() > FEW_NAMESPACES { [""].into() } else { namespaces };
        lists.extend(namespaces.into_iter().map(|it| (Query::all(resource, it).metadata(), named)));
    }
    lists.retain(|(list, _)| place.source.is_exhaustive(&place.catalog, list));
    let reads = stream::iter(&lists).map(|(list, named)| {
        read(place, list, |meta| named.contains_key(&(&*meta.namespace, &*meta.name)))
    });
    let results: Vec<_> = reads.buffered(READS_AT_ONCE).collect().await;

    let mut answers = HashMap::new();
    for ((list, named), found) in lists.iter().zip(results) {
        let Ok(found) = found else { continue };
        let covered = named.values().filter(|it| ["", &it.namespace].contains(&&*list.namespace));
        answers.extend(covered.map(|query| (*query, Vec::new())));
        for object in found {
            let query = named[&(&*object.meta.namespace, &*object.meta.name)];
            answers.insert(query, vec![object]);
        }
    }
    answers
}

async fn read(
    place: &Place,
    query: &Query,
    is_wanted: impl Fn(&Meta) -> bool,
) -> Result<Vec<Seen>> {
    let mut found = Vec::new();
    let add = |item: &api_client::Item| {
        let mut meta = item.meta()?;
        meta.annotations.retain(|key| [RELEASE_NAME, RELEASE_NAMESPACE].contains(&key));
        found.extend(is_wanted(&meta).then(|| Seen { resource: query.resource.clone(), meta }));
        Ok(())
    };
    place.source.each(query, add).await.map(|()| found)
}
