//! Takes in each document of a dump, and keeps what the model needs of it.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use api_types::{Error, Meta, Query, Resource, Result, text::count};
use jiff::Timestamp;
use ownership::{builtin::is_event, catalog::Type, details::Details, graph::Graph};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};

use super::{
    Absence, Dump, Keep,
    extras::{Extras, Raw},
    gathered::{Extent, Gathered, namespaces},
    layout::{Layout, undo_kit_nulls},
    not_gathered,
    types::Types,
};
use crate::{
    Progress, RESTORE_LABEL, Update,
    files::{self, Document, File, Found, Problem, Visitor, failure, fields, string},
    version::Version,
};

/// The graph counts in 32 bits.
const MAX_OBJECTS: usize = 10_000_000;
/// Of a UID and a name together.
const MAX_IDENTITY: usize = 420;
/// The progress is reported each time that this many more objects have been read.
const REPORT_EVERY: usize = 256;

pub(super) struct Objects {
    keep: Keep,
    progress: Progress,
    /// The layout of the file that is being read.
    layout: Layout,
    graph: Graph,
    extras: Extras,
    details: Details,
    types: Types,
    gathered: Gathered,
    /// A 64-bit digest of each object's type and UID.
    known: HashSet<u64>,
    hasher: RandomState,
    /// The types of which an object's details did not parse, each with the first such object.
    garbled: HashMap<Arc<Resource>, String>,
    problems: Vec<Error>,
    /// The documents that name an object and have no UID.
    manifests: usize,
    modified: Option<Timestamp>,
    newest: Option<Timestamp>,
    minor: Option<u32>,
}

impl Visitor for Objects {
    fn start_file(&mut self, file: &File) {
        self.modified = self.modified.max(file.modified);
        self.layout = Layout::of(&file.path);
    }

    fn found(&mut self, _: &File, found: Found<'_>) -> Result<(), String> {
        match (found, &self.layout) {
            (Found::Document(document), &Layout::Troubleshoot(Some((api_version, kind))))
                if document.kind.is_empty() =>
            {
                self.add(Found::Document(Document { api_version, kind, ..document }))
            }
            (Found::Document(document), Layout::BundleKit(_))
                if document.json.contains("\"null\"")
                    && let Ok(mut value) = serde_json::from_str::<Value>(document.json) =>
            {
                undo_kit_nulls(&mut value, false);
                let json = &value.to_string();
                let found = fields(json, ["metadata", "status"]).unwrap_or_default();
                let [metadata, status] = found.map(|it| it.map(RawValue::get));
                self.add(Found::Document(Document { json, metadata, status, ..document }))
            }
            (found, _) => self.add(found),
        }
    }

    fn end_file(&mut self, file: &File, read: Result<(), Problem>) -> Result<()> {
        self.gathered.end_file(&file.path, &self.layout, read.is_ok());
        match read.err().map(|problem| failure(&file.path, problem)) {
            Some(error) if self.known.len() > MAX_OBJECTS => return Err(error),
            problem => self.problems.extend(problem),
        }
        Ok(())
    }
}

impl Objects {
    pub(super) fn new(keep: Keep, progress: Progress) -> Self {
        Self {
            keep,
            progress,
            layout: Layout::Unknown,
            graph: Graph::default(),
            extras: Extras::default(),
            details: Details::default(),
            types: Types::default(),
            gathered: Gathered::default(),
            known: HashSet::new(),
            hasher: RandomState::new(),
            garbled: HashMap::new(),
            problems: Vec::new(),
            manifests: 0,
            modified: None,
            newest: None,
            minor: None,
        }
    }

    fn add(&mut self, found: Found<'_>) -> Result<(), String> {
        match found {
            Found::Document(document) if document.kind == "APIGroupDiscovery" => {
                self.types.add_discovery(&document);
            }
            Found::Document(document) => match document.metadata {
                Some(metadata) => self.add_object(&document, metadata)?,
                None => {
                    self.types.add_discovery(&document);
                    let minor = Version::in_document(document.json).and_then(Version::minor);
                    self.minor = self.minor.max(minor);
                }
            },
            Found::List(list) if list.is_partial => self.gathered.spoil_file(),
            Found::List(list)
                if list.is_empty
                    && list.kind.is_empty()
                    && let Layout::BundleKit(of) = &self.layout =>
            {
                self.gathered.add_empty_kit_list(of.clone());
            }
            Found::List(list) if list.is_empty => {
                let resource = self.types.resource(list.api_version, list.kind, None);
                resource.into_iter().for_each(|resource| self.gathered.add_empty_list(resource));
            }
            Found::List(list) => self.gathered.end_list(list.kind),
        }
        Ok(())
    }

    fn add_object(&mut self, document: &Document<'_>, metadata: &str) -> Result<(), String> {
        let names = [
            "uid",
            "name",
            "namespace",
            "creationTimestamp",
            "deletionTimestamp",
            "finalizers",
            "ownerReferences",
            "labels",
            "annotations",
            "managedFields",
        ];
        let Ok(
            [
                uid,
                name,
                namespace,
                created,
                deleted,
                finalizers,
                owners,
                labels,
                annotations,
                managers,
            ],
        ) = fields(metadata, names)
        else {
            return Ok(());
        };
        let Document { kind, api_version, json, status, .. } = *document;
        if uid.is_none_or(|uid| uid.get() == "\"\"") {
            if name.is_some() && !kind.is_empty() {
                self.manifests += 1;
                self.gathered.doubt(&string(name));
            }
            return Ok(());
        }
        let meta = Meta {
            uid: field(uid, "uid")?,
            name: field(name, "name")?,
            namespace: field(namespace, "namespace")?,
            creation_timestamp: field(created, "creationTimestamp")?,
            deletion_timestamp: field(deleted, "deletionTimestamp")?,
            finalizers: field(finalizers, "finalizers")?,
            owner_references: field(owners, "ownerReferences")?,
            ..Meta::default()
        };
        let required = [("kind", kind), ("apiVersion", api_version), ("metadata.name", &meta.name)];
        if let Some((field, _)) = required.iter().find(|(_, text)| text.is_empty()) {
            return Err(format!("an object has a UID, but no `{field}`"));
        }
        if meta.uid.len() + meta.name.len() > MAX_IDENTITY {
            return Err(format!("a UID and a name are past the limit of {MAX_IDENTITY} bytes"));
        }
        let Some(resource) = self.types.resource(api_version, kind, Some(&meta.namespace)) else {
            return Ok(());
        };
        self.gathered.add_object(&resource, &meta.namespace);
        if !self.known.insert(self.hasher.hash_one((Arc::as_ptr(&resource), &meta.uid))) {
            return Ok(());
        }
        if self.known.len() > MAX_OBJECTS {
            return Err(format!("the dump is past the limit of {MAX_OBJECTS} objects"));
        }
        if self.known.len().is_multiple_of(REPORT_EVERY) {
            self.progress.send(Update::Read(self.known.len()));
        }
        self.newest = self.newest.max(meta.creation_timestamp);
        if self.keep.takes_details(&resource, &meta)
            && self.details.add(&resource, &meta.uid, json.as_bytes()).is_err()
        {
            self.garbled
                .entry(resource.clone())
                .or_insert_with(|| format!("{kind} {}", meta.key()));
        }
        if !is_event(&resource) {
            self.types.add_object(&resource, json);
            let raw = Raw { json, status, labels, annotations, managers };
            let labels = self.extras.add(&self.keep, &resource, &meta, &raw)?;
            self.graph.add(&resource, &meta);
            if let Some((_, restore)) = labels.iter().find(|(key, _)| key == RESTORE_LABEL) {
                self.graph.add_to_restore(restore.clone());
            }
        }
        Ok(())
    }

    pub(super) fn finish(self, paths: &[PathBuf], absence: Absence) -> Result<Dump> {
        let Self {
            mut graph,
            mut details,
            mut problems,
            known,
            mut gathered,
            garbled,
            mut types,
            ..
        } = self;
        drop(known);
        if graph.is_empty() {
            return Err(nothing(paths, &problems, self.manifests));
        }
        gathered.name_kit_lists(types.by_plural(&graph));
        let (catalog, categories, has_discovery) =
            types.catalog(&graph, &gathered.cluster_scoped(&graph));
        let real = |resource: &Arc<Resource>| {
            let ty = catalog.find(&resource.group, &resource.kind);
            ty.map_or(resource, |ty| ty.current()).clone()
        };
        graph.retype(real);
        graph = graph.indexed();
        for ((resource, namespace), extent) in gathered.places(&graph, real) {
            let query = Query::all(&real(&resource), &namespace);
            let is_whole = extent == Extent::Whole
                || extent == Extent::Unknown && absence == Absence::FromAnyObject;
            if is_whole {
                graph.cover(&query);
            }
            match garbled.contains_key(&resource) {
                true => {}
                false if is_whole => details.cover(&query),
                false => details.cover_in_part(&query),
            }
        }
        // The parser's message could quote a value.
        let garbled = garbled.values().map(|it| format!("{it} has a missing or mistyped field"));
        problems.extend(garbled.map(|text| Error::new("BadInput", text)));
        graph.unseen.clone_from(&problems);

        let namespaces = namespaces(&graph);
        let has_all = |resource: &Arc<Resource>| match resource.namespaced {
            true => {
                namespaces.iter().all(|it| it.is_empty() || graph.covers(&Query::all(resource, it)))
            }
            false => graph.covers(&Query::all(resource, "")),
        };
        let is_missing = |ty: &Type| ty.is_collected() && !has_all(ty.current());
        if !has_discovery || catalog.types().any(is_missing) {
            graph.unseen.push(not_gathered(&"every type"));
        }
        // Some archives give every file one fixed date.
        let taken_at =
            self.modified.filter(|time| Some(*time) >= self.newest && time.as_second() > 0);
        Ok(Dump {
            catalog: Arc::new(catalog),
            graph: Arc::new(graph),
            problems,
            taken_at: taken_at.unwrap_or_else(Timestamp::now),
            minor: self.minor,
            absence,
            extras: self.extras,
            details: Mutex::new(details),
            categories,
            by_place: OnceLock::new(),
        })
    }
}

/// The parser's message could quote the value, so only the field is named.
pub(super) fn field<T: DeserializeOwned + Default>(
    value: Option<&RawValue>,
    name: &str,
) -> Result<T, String> {
    let parsed = value.map(|value| serde_json::from_str(value.get())).transpose();
    parsed
        .map(Option::unwrap_or_default)
        .map_err(|_| format!("an object's metadata.{name} is not valid"))
}

fn nothing(paths: &[PathBuf], problems: &[Error], manifests: usize) -> Error {
    match (problems, manifests) {
        ([problem], _) => problem.clone(),
        ([problem, others @ ..], _) => {
            let others = count(others.len(), "other file");
            Error::new("BadInput", format!("{problem}; {others} could not be read either"))
        }
        ([], 0) => files::empty(paths, "Kubernetes object"),
        ([], _) => files::empty(
            paths,
            "object that has a metadata.uid; these are manifests, and a dump comes from a cluster",
        ),
    }
}
