//! What the cluster served, from a dump's discovery, else from its CRDs, else from its objects.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use api_types::{Crd, Meta, Name, Resource, is_newer, split_api_version};
use ownership::{
    builtin::Builtin,
    catalog::Catalog,
    discovery::{DiscoveredGroup, DiscoveredResource, DiscoveredVersion},
    graph::Graph,
};
use serde::Deserialize;
use serde_json::Value;

use super::builtin;
use crate::{discovery::WholeCrd, files::Document};

/// The members of each of kubectl's categories, as `resource.group`.
type Categories = HashMap<String, BTreeSet<String>>;

#[derive(Default)]
pub(super) struct Types {
    /// Each type that has an object or a list, by group and kind. Its plural is a guess. With it
    /// goes whether its objects have namespaces.
    seen: BTreeMap<(String, String), (Arc<Resource>, Option<bool>)>,
    /// By kind, the `apiVersion` and the type of the last such object. It is quicker than `seen`.
    last: foldhash::HashMap<String, (String, Arc<Resource>)>,
    /// Discovery's groups with their versions, both most preferred first.
    groups: Vec<(String, Vec<String>)>,
    /// By `apiVersion`.
    resources: HashMap<String, Vec<Served>>,
    crds: Vec<(Arc<Crd>, Served)>,
    conversions: HashMap<String, Name>,
    /// The group and version of each APIService that is not available.
    unavailable: BTreeSet<(String, String)>,
}

/// One resource, as either form of discovery or a CRD's `names` has it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Served {
    #[serde(alias = "resource", alias = "plural")]
    name: String,
    #[serde(alias = "singularResource", alias = "singular")]
    singular_name: String,
    kind: String,
    namespaced: bool,
    short_names: Option<Vec<String>>,
    categories: Option<Vec<String>>,
    verbs: Option<Vec<String>>,
}

impl Types {
    /// One value for each group and kind. `namespace` is the object's, and `None` for a list.
    pub(super) fn resource(
        &mut self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Option<Arc<Resource>> {
        if let Some((last_version, last)) = self.last.get(kind)
            && last_version == api_version
        {
            return Some(last.clone());
        }
        let (group, version) = split_api_version(api_version);
        // These are views of objects, and do not say of which type.
        if kind.is_empty()
            || version.is_empty()
            || ["meta.k8s.io", "apidiscovery.k8s.io"].contains(&group)
        {
            return None;
        }
        let (resource, is_namespaced) =
            self.seen.entry((group.into(), kind.into())).or_insert_with(|| {
                (Resource::namespaced(api_version, kind, &builtin::plural(kind)), None)
            });
        if let Some(namespace) = namespace {
            is_namespaced.get_or_insert(!namespace.is_empty());
            self.last.insert(kind.into(), (api_version.into(), resource.clone()));
        }
        Some(resource.clone())
    }

    /// Finds a type by its `apiVersion` and plural, among those that have a CRD or an object, that a
    /// reference names, or that the model knows.
    pub(super) fn by_plural(
        &mut self,
        graph: &Graph,
    ) -> impl FnMut(&str, &str) -> Option<Arc<Resource>> {
        let mut kinds = None;
        move |api_version, plural| {
            let kinds = kinds.get_or_insert_with(|| {
                let named = graph.references().map(|it| (it.group(), &*it.kind));
                let named = HashSet::<_>::from_iter(named).into_iter();
                let named = named.filter(|(_, kind)| kind.starts_with(char::is_uppercase));
                let seen = self.seen.keys().map(|(group, kind)| (&**group, &**kind));
                let guessed =
                    named.chain(seen).map(|(group, kind)| (group, builtin::plural(kind), kind));
                let defined = self
                    .crds
                    .iter()
                    .map(|(crd, it)| (&*crd.spec.group, it.name.clone(), &*it.kind));
                let entry = |(group, plural, kind): (&str, _, &str)| {
                    ((group.to_owned(), plural), kind.to_owned())
                };
                HashMap::<_, _>::from_iter(guessed.chain(defined).map(entry))
            });
            let unnamed = Resource::namespaced(api_version, "", plural);
            let known = Builtin::of(&unnamed).map(|builtin| &builtin.resource().kind);
            let kind = known.or(kinds.get(&(unnamed.group.clone(), plural.into())))?;
            self.resource(api_version, kind, None)
        }
    }

    /// Takes what a CRD or an APIService says of the types.
    pub(super) fn add_object(&mut self, resource: &Resource, json: &str) {
        #[derive(Deserialize)]
        struct Whole {
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            names: Served,
            scope: String,
        }
        if Builtin::Crd.is(resource)
            && let (Ok((crd, conversion)), Ok(Whole { spec })) =
                (serde_json::from_str(json).map(WholeCrd::split), serde_json::from_str(json))
        {
            self.conversions.extend(conversion.map(|it| (crd.metadata.name.clone(), it)));
            let served =
                Served { namespaced: spec.scope == "Namespaced", verbs: verbs(), ..spec.names };
            self.crds.push((crd, served));
        } else if Builtin::ApiService.is(resource)
            && let Ok(object) = serde_json::from_str::<Value>(json)
        {
            let is_down = |it: &Value| it["type"] == "Available" && it["status"] == "False";
            if items(&object["status"]["conditions"]).any(is_down) {
                let spec = &object["spec"];
                self.unavailable.insert((text(&spec["group"]), text(&spec["version"])));
            }
        }
    }

    /// Takes a document if it is a part of discovery.
    pub(super) fn add_discovery(&mut self, document: &Document<'_>) {
        let is_aggregated = document.kind == "APIGroupDiscovery";
        let may_be = is_aggregated || document.json.contains("\"groupVersion\"");
        let Some(value) =
            may_be.then(|| serde_json::from_str::<Value>(document.json).ok()).flatten()
        else {
            return;
        };
        let served = |value: &Value| Served::deserialize(value).unwrap_or_default();
        if is_aggregated {
            let group = text(&value["metadata"]["name"]);
            for version in items(&value["versions"]).filter(|it| it["freshness"] != "Stale") {
                let resources = items(&version["resources"]).map(|it| Served {
                    kind: text(&it["responseKind"]["kind"]),
                    namespaced: it["scope"] == "Namespaced",
                    ..served(it)
                });
                self.resources
                    .insert(api_version(&group, &text(&version["version"])), resources.collect());
            }
            self.add_group(group, &value);
        } else if let Some(api_version) = value["groupVersion"].as_str() {
            let resources =
                items(&value["resources"]).map(served).filter(|it| !it.name.contains('/'));
            self.resources.insert(api_version.into(), resources.collect());
        } else {
            let groups = items(&value["groups"]).chain([&value]);
            for group in groups.filter(|it| it["preferredVersion"].is_object()) {
                self.add_group(text(&group["name"]), group);
            }
        }
    }

    fn add_group(&mut self, name: String, group: &Value) {
        let mut versions: Vec<_> =
            items(&group["versions"]).map(|it| text(&it["version"])).collect();
        versions.sort_by_key(|version| group["preferredVersion"]["version"] != **version);
        self.groups.push((name, versions));
    }

    /// Also says whether the dump has the whole of discovery. `cluster_scoped` are types that have no
    /// object, and seem to be.
    pub(super) fn catalog(
        mut self,
        graph: &Graph,
        cluster_scoped: &HashSet<Arc<Resource>>,
    ) -> (Catalog, Categories, bool) {
        // `/apis` leaves the core group out. One group's document says nothing of the others.
        let has_groups =
            self.groups.iter().any(|(name, _)| name == "apps") && self.groups.len() > 2;
        self.groups.insert(0, (String::new(), vec!["v1".into()]));
        let mut listed = HashSet::new();
        self.groups.retain(|(name, _)| listed.insert(name.clone()));
        let mut table = Table::default();
        let mut discovered = HashSet::new();
        for (group, versions) in &self.groups {
            let lists = versions
                .iter()
                .filter(|it| !self.unavailable.contains(&(group.clone(), (*it).clone())));
            let lists =
                lists.map(|it| Some((&**it, &self.resources.get(&api_version(group, it))?[..])));
            if let Some(lists) = lists.collect::<Option<Vec<_>>>() {
                table.add(group, lists);
                discovered.insert(group.clone());
            }
        }

        // kubectl prefers a built-in type to a custom one of the same name.
        let (built_in, custom): (Vec<_>, Vec<_>) =
            self.seen.values().partition(|it| it.0.is_built_in());
        let guess = |table: &mut Table, (resource, scope): &(Arc<Resource>, Option<bool>)| {
            let known = builtin::known(&resource.group, &resource.kind);
            let served = Served {
                name: resource.plural.clone(),
                kind: resource.kind.clone(),
                namespaced: (scope.or(known.as_ref().map(|it| it.is_namespaced)))
                    .unwrap_or_else(|| !cluster_scoped.contains(resource)),
                short_names: known.as_ref().map(|it| vec![it.short_name.into()]),
                categories: known.is_some_and(|it| it.is_in_all).then(|| vec!["all".into()]),
                verbs: verbs(),
                ..Served::default()
            };
            table.guess(&resource.group, &resource.version, served);
        };
        built_in.into_iter().for_each(|seen| guess(&mut table, seen));
        let mut defined = HashSet::new();
        for (crd, served) in &self.crds {
            let group = &crd.spec.group;
            let mut versions = Vec::from_iter(crd.spec.versions.iter().filter(|it| it.served));
            versions.sort_by(|a, b| is_newer(&b.name, &a.name).cmp(&is_newer(&a.name, &b.name)));
            if !table.has(group, &served.kind) {
                table.add(
                    group,
                    versions.iter().map(|it| (&*it.name, std::slice::from_ref(served))),
                );
            }
            defined.insert((&**group, &*served.kind));
        }
        custom.into_iter().for_each(|seen| guess(&mut table, seen));

        // Any other type that a reference names is taken to be served, unless it is known not to be.
        for reference in graph.references() {
            let (group, kind) = (reference.group(), &*reference.kind);
            if !(discovered.contains(group)
                || has_groups && !listed.contains(group)
                || defined.contains(&(group, kind)))
            {
                let served =
                    Served { name: builtin::plural(kind), kind: kind.into(), ..Served::default() };
                table.guess(group, reference.version(), served);
            }
        }
        let Table { mut groups, categories, guessed, .. } = table;
        groups.extend(self.unavailable.into_iter().map(|(name, version)| DiscoveredGroup {
            metadata: Meta { name, ..Meta::default() },
            versions: vec![DiscoveredVersion {
                version,
                freshness: "Stale".into(),
                resources: Vec::new(),
            }],
        }));
        let crds: Vec<_> = self.crds.iter().map(|(crd, _)| crd.clone()).collect();
        let catalog = Catalog::new(groups, &crds)
            .with_conversions(self.conversions)
            .with_unknown_versions(|it| guessed.contains(&(it.group.clone(), it.kind.clone())));
        (catalog, categories, has_groups && discovered == listed)
    }
}

/// Discovery as it is pieced together.
#[derive(Default)]
struct Table {
    groups: Vec<DiscoveredGroup>,
    categories: Categories,
    /// By group and kind. The garbage collector also takes a kind in lower case.
    kinds: HashSet<(String, String)>,
    /// Those whose versions are not known.
    guessed: HashSet<(String, String)>,
}

impl Table {
    fn has(&self, group: &str, kind: &str) -> bool {
        self.kinds.contains(&(group.into(), kind.into()))
    }

    fn guess(&mut self, group: &str, version: &str, served: Served) {
        if !self.has(group, &served.kind) {
            self.guessed.insert((group.into(), served.kind.clone()));
            self.add(group, [(version, &[served][..])]);
        }
    }

    fn add<'a>(
        &mut self,
        group: &str,
        versions: impl IntoIterator<Item = (&'a str, &'a [Served])>,
    ) {
        let mut resource = |served: &Served| {
            let Served { name, singular_name, kind, namespaced, short_names, categories, verbs } =
                served.clone();
            self.kinds.extend([kind.to_lowercase(), kind.clone()].map(|kind| (group.into(), kind)));
            for category in categories.into_iter().flatten() {
                let member =
                    Resource::namespaced(&api_version(group, "v1"), &kind, &name).to_string();
                self.categories.entry(category).or_default().insert(member);
            }
            DiscoveredResource {
                resource: name,
                response_kind: Some([("kind".into(), kind)].into()),
                scope: if namespaced { "Namespaced" } else { "Cluster" }.into(),
                singular_resource: singular_name,
                short_names,
                verbs,
            }
        };
        let version = |(version, resources): (&str, &[Served])| DiscoveredVersion {
            version: version.into(),
            resources: resources.iter().map(&mut resource).collect(),
            freshness: String::new(),
        };
        let versions = versions.into_iter().map(version).collect();
        self.groups.push(DiscoveredGroup {
            metadata: Meta { name: group.into(), ..Meta::default() },
            versions,
        });
    }
}

/// Those of any type that has a CRD, or objects with UIDs.
fn verbs() -> Option<Vec<String>> {
    Some(["list", "watch", "patch", "delete"].map(String::from).into())
}

fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.into() } else { format!("{group}/{version}") }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
