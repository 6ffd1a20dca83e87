//! Objects as the ownership model sees them, with no cluster and no file between.

use std::collections::BTreeMap;
use std::sync::Arc;

use api_types::{Meta, Query, Resource};
use ownership::builtin::Builtin;
use ownership::catalog::Catalog;
use ownership::graph::Graph;
use ownership::{ClusterState, details::Details};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::{Kind, Object};

pub(crate) fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with("ss") => kind + "es",
        None if kind.ends_with('s') => kind,
        None => kind + "s",
    }
}

/// The types of these objects, and all that the model knows by name but for Events.
pub(crate) fn types<'a>(objects: impl Iterator<Item = &'a Value>) -> Vec<Arc<Resource>> {
    let builtins = Builtin::VARIANTS.iter().filter(|it| **it != Builtin::Event);
    let mut all = Vec::from_iter(builtins.map(|it| it.resource().clone()));
    for object in objects {
        let Kind(api_version, kind) = object.kind();
        if !all.iter().any(|it| is_of(it, object)) {
            all.push(Resource::new(
                api_version,
                kind,
                &plural(kind),
                !object.namespace().is_empty(),
            ));
        }
    }
    all
}

fn is_of(resource: &Resource, object: &Value) -> bool {
    resource.kind == object.kind().1 && resource.api_version() == object.kind().0
}

/// `objects` are whole, and all that there is. `manager` gives the field manager of a finalizer.
pub fn cluster(objects: &[Value], manager: fn(&str) -> Option<&str>) -> ClusterState {
    let (mut graph, mut details) = (Graph::default(), Details::default());
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for resource in types(objects.iter()) {
        for object in objects.iter().filter(|it| is_of(&resource, it)) {
            let meta = Meta::of(object).expect("an object's metadata");
            let managed = |it: &String| Some((it.clone(), manager(it)?.to_owned()));
            graph.add(&resource, &meta);
            details.add_metadata(
                &meta,
                meta.finalizers.iter().filter_map(managed).collect(),
                Vec::new(),
            );
            details
                .add(&resource, &meta.uid, object.to_string().as_bytes())
                .expect("a whole object");
        }
        graph.cover(&Query::all(&resource, ""));
        details.cover(&Query::all(&resource, ""));
        groups.entry((resource.group.clone(), resource.version.clone())).or_default().push(json!({
            "resource": resource.plural,
            "responseKind": {"kind": resource.kind},
            "verbs": ["list", "watch", "delete"],
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
        }));
    }
    let groups = groups.into_iter().map(|((name, version), resources)| {
            json!({"metadata": {"name": name}, "versions": [{"version": version, "resources": resources}]})
        });
    let crds = objects.iter().filter(|it| it.kind() == Kind::CRD);
    let crds = crds.map(|it| Arc::new(serde_json::from_value(it.clone()).expect("a CRD")));
    let groups = serde_json::from_value(groups.collect()).expect("discovery");
    let catalog = Arc::new(Catalog::new(groups, &Vec::from_iter(crds)));
    ClusterState { details, ..ClusterState::new(catalog, graph.sorted()) }
}
