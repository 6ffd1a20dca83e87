//! Where a dump holds every object of a type, so that one which it lacks is gone.
//!
//! A type is gathered in a namespace if a file that was read to its end has an object of it there,
//! or an empty list of it. It is known to be whole there only if it came in a typed list, such as a
//! `PodList`, or in a support bundle. Tools that save all of a type write those, and kubectl does
//! not. What Velero saves of a cluster-scoped type never counts as whole.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsStr,
    mem::take,
    path::{Path, PathBuf},
    sync::Arc,
};

use api_types::Resource;
use ownership::graph::Graph;

use super::layout::{KitList, Layout};

/// Its type, its file, and the namespaces of the objects in that file.
type EmptyList = (Arc<Resource>, PathBuf, Arc<[Arc<str>]>);

/// A type and a namespace.
type Place = (Arc<Resource>, Arc<str>);
type Places = foldhash::HashSet<Place>;

/// How many of the objects that the cluster had in a place are in the dump.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    /// All of them, unless the user gave a selector or names.
    Unknown,
    /// The tool that wrote the dump picks some by itself.
    Picked,
}

#[derive(Default)]
pub(super) struct Gathered {
    file: InFile,
    gathered: Places,
    whole: Places,
    picked: Places,
    /// The empty lists of support-bundle-kit, whose kinds are not known until all files are read.
    empty_kit_lists: Vec<KitList>,
    /// What a file had begun to give when it broke off.
    broken: Places,
    empty_lists: Vec<EmptyList>,
    /// The namespaces of the objects in each folder.
    folders: HashMap<PathBuf, BTreeSet<Arc<str>>>,
    /// The names of objects that may be in the dump, although they could not be read.
    doubts: HashSet<String>,
}

#[derive(Default)]
struct InFile {
    places: Places,
    /// The places of the objects since the end of the last list.
    recent: Places,
    whole: Places,
    /// Comparing with this is cheaper than hashing.
    last: Option<Place>,
    empty_lists: BTreeSet<Arc<Resource>>,
    is_spoilt: bool,
}

impl Gathered {
    pub(super) fn add_object(&mut self, resource: &Arc<Resource>, namespace: &str) {
        let InFile { places, recent, last, .. } = &mut self.file;
        if !last
            .as_ref()
            .is_some_and(|last| Arc::ptr_eq(&last.0, resource) && *last.1 == *namespace)
        {
            let place = last.insert((resource.clone(), namespace.into()));
            places.insert(place.clone());
            recent.insert(place.clone());
        }
    }

    /// A list has ended whose items are of this kind, which is empty for a plain `List`.
    pub(super) fn end_list(&mut self, kind: &str) {
        let InFile { recent, whole, last, .. } = &mut self.file;
        whole.extend(recent.drain().filter(|(resource, _)| resource.kind == kind));
        *last = None;
    }

    pub(super) fn add_empty_list(&mut self, resource: Arc<Resource>) {
        self.file.empty_lists.insert(resource);
    }

    pub(super) fn add_empty_kit_list(&mut self, list: KitList) {
        self.empty_kit_lists.push(list);
    }

    /// `find` gives the type of an `apiVersion` and a plural.
    pub(super) fn name_kit_lists(
        &mut self,
        mut find: impl FnMut(&str, &str) -> Option<Arc<Resource>>,
    ) {
        for KitList { namespace, api_version, plural } in take(&mut self.empty_kit_lists) {
            let resource = find(&api_version, &plural).filter(|it| !it.is_secret());
            self.whole.extend(resource.map(|resource| (resource, namespace.into())));
        }
    }

    /// The file has only a part of some list.
    pub(super) fn spoil_file(&mut self) {
        self.file.is_spoilt = true;
    }

    pub(super) fn doubt(&mut self, name: &str) {
        self.doubts.insert(name.into());
    }

    pub(super) fn end_file(&mut self, path: &Path, layout: &Layout, is_whole: bool) {
        let InFile { places, whole, empty_lists, is_spoilt, .. } = take(&mut self.file);
        if !is_whole {
            // A file with one object is called NAME, or by clusterctl KIND_NAMESPACE_NAME.
            let stem = path.file_stem().and_then(OsStr::to_str).unwrap_or_default();
            self.doubt(stem);
            self.doubt(stem.splitn(3, '_').last().unwrap_or_default());
        }
        if !is_whole || is_spoilt {
            return self.broken.extend(places);
        }
        let namespaces = BTreeSet::from_iter(places.iter().map(|(_, namespace)| namespace.clone()));
        let in_file: Arc<[_]> = namespaces.iter().cloned().collect();
        self.empty_lists
            .extend(empty_lists.into_iter().map(|it| (it, path.into(), in_file.clone())));
        self.folders.entry(folder(path).into()).or_default().extend(namespaces);
        match layout {
            Layout::Unknown => self.whole.extend(whole),
            Layout::Troubleshoot(_) => self.whole.extend(places.iter().cloned()),
            Layout::VeleroClusterScoped => self.picked.extend(places.iter().cloned()),
            Layout::BundleKit(_) => {
                // It saves only the Secrets of a few types.
                for place in places.iter().cloned() {
                    if place.0.is_secret() { &mut self.picked } else { &mut self.whole }
                        .insert(place);
                }
            }
        }
        self.gathered.extend(places);
    }

    /// The types of which an empty list seems to be cluster-scoped: its path names no namespace,
    /// and either says so, or a cluster-scoped object names one of that kind as its owner.
    pub(super) fn cluster_scoped(&self, graph: &Graph) -> HashSet<Arc<Resource>> {
        let known = namespaces(graph);
        let above = graph.nodes().filter(|node| node.namespace().is_empty());
        let above: HashSet<_> =
            above.flat_map(|node| node.references()).map(|it| &it.kind).collect();
        let lists = self.empty_lists.iter().filter(|(resource, path, _)| {
            path.iter().any(|part| part == "cluster-scoped-resources")
                || above.contains(&resource.kind)
                    && !path.iter().any(|part| part == "namespaces")
                    && !candidates(path).any(|it| known.contains(it))
        });
        let whole = self.whole.iter().filter(|(_, namespace)| namespace.is_empty());
        lists.map(|(resource, ..)| resource).chain(whole.map(|it| &it.0)).cloned().collect()
    }

    /// Each place that was gathered. `real` gives the type under which the graph has each of those
    /// that were added here.
    pub(super) fn places(
        mut self,
        graph: &Graph,
        real: impl Fn(&Arc<Resource>) -> Arc<Resource>,
    ) -> Vec<(Place, Extent)> {
        let known = namespaces(graph);
        for (resource, path, in_file) in &self.empty_lists {
            // An empty list does not say of which namespace it is, but its path may.
            let namespaces: Vec<&str> = match candidates(path).find(|it| known.contains(it)) {
                _ if !real(resource).namespaced => vec![""],
                Some(namespace) => in_file.iter().map(|it| &**it).chain([namespace]).collect(),
                None => self.folders[folder(path)].iter().map(|it| &**it).collect(),
            };
            self.whole.extend(namespaces.into_iter().map(|it| (resource.clone(), it.into())));
        }

        let mut doubted = HashSet::new();
        for node in graph.nodes().take_while(|_| !self.doubts.is_empty()) {
            for owner in node.references().filter(|it| self.doubts.contains(&it.name)) {
                if graph.with_uid(&owner.uid).next().is_none() {
                    doubted
                        .extend(["", node.namespace()].map(|it| (owner.group(), &*owner.kind, it)));
                }
            }
        }
        let is_sure = |place @ (resource, namespace): &Place| {
            // To the graph, no namespace would stand for all of them.
            real(resource).namespaced != namespace.is_empty()
                && !self.broken.contains(place)
                && !doubted.contains(&(&*resource.group, &*resource.kind, &**namespace))
        };
        let places = self.gathered.union(&self.whole).filter(|place| is_sure(place));
        let extent = |place| match (self.whole.contains(place), self.picked.contains(place)) {
            (true, _) => Extent::Whole,
            (false, false) => Extent::Unknown,
            (false, true) => Extent::Picked,
        };
        places.map(|place| (place.clone(), extent(place))).collect()
    }
}

/// Those that have objects, or are objects.
pub(super) fn namespaces(graph: &Graph) -> HashSet<&str> {
    let named = graph.nodes().filter(|node| node.resource().plural == "namespaces");
    graph.namespaces().chain(named.map(|node| node.name())).collect()
}

fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// `namespaces/NS/…` of a must-gather, `TYPE/NS.json` of a support bundle, and `NS/TYPE.json` of
/// `kubectl cluster-info dump`.
fn candidates(path: &Path) -> impl Iterator<Item = &str> {
    let is_below = |it: &&Path| folder(it).file_name().is_some_and(|name| name == "namespaces");
    let below = folder(path).ancestors().find(is_below).and_then(Path::file_name);
    [below, path.file_stem(), folder(path).file_name()]
        .into_iter()
        .flatten()
        .filter_map(OsStr::to_str)
}
