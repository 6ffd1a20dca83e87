//! The least of an object that [`Takers`](super::Takers) needs. A controller keeps one record for
//! each object, and has nothing to work out again while those stay the same.

use std::sync::Arc;

use api_types::{Meta, OwnerRef, Resource, Result};
use serde_json::{Value, json};

use crate::{ClusterState, builtin::Builtin, details::Details, guard, operators};

/// The fields of a volume that say whether its data goes with its claim.
const OF_A_VOLUME: [&str; 6] = [
    "/metadata/annotations",
    "/spec/claimRef",
    "/spec/csi/driver",
    "/spec/hostPath",
    "/spec/persistentVolumeReclaimPolicy",
    "/status/phase",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record(Box<[u8]>);

/// The UID, references, finalizers, labels, annotations, and the JSON of any other fields.
type Parts<T> = (T, Vec<Reference<T>>, Vec<T>, Vec<(T, T)>, Vec<(T, T)>, Option<T>);
/// The `apiVersion`, kind, name, UID, `controller` and `blockOwnerDeletion`.
type Reference<T> = (T, T, T, T, Option<bool>, bool);

impl Record {
    /// `whole` is the object's JSON, if more than its metadata was read. There is no record of a
    /// terminating object, which counts as gone, nor of a policy that is not a guard.
    pub fn new(resource: &Resource, meta: &Meta, whole: Option<&[u8]>) -> Option<Self> {
        let is_policy = Builtin::of(resource).is_some_and(Builtin::is_policy);
        if meta.is_deleting() || is_policy && !meta.labels.contains(guard::LABEL) {
            return None;
        }
        let fields = whole.and_then(|json| serde_json::from_slice(json).ok()).map(|object| {
            let pointers = match Builtin::of(resource) {
                Some(Builtin::Volume) => OF_A_VOLUME.to_vec(),
                _ if is_policy => vec!["/metadata/labels", "/spec"],
                _ => operators::pointers(resource, &meta.finalizers).collect(),
            };
            excerpt(&object, ["/metadata/name", "/metadata/uid", "/metadata/finalizers"], pointers)
        });
        let references = meta.owner_references.iter();
        let parts: Parts<&str> = (
            &meta.uid,
            references
                .map(|r| (&*r.api_version, &*r.kind, &*r.name, &*r.uid, r.controller, r.blocks()))
                .collect(),
            meta.finalizers.iter().map(String::as_str).collect(),
            meta.labels.iter().filter(|(key, _)| operators::reads_label(key)).collect(),
            meta.annotations.iter().filter(|(key, _)| Details::reads_annotation(key)).collect(),
            fields.as_deref(),
        );
        postcard::to_allocvec(&parts).ok().map(|bytes| Self(bytes.as_slice().into()))
    }

    /// Adds the object to a state. Index the graph after the last one.
    pub fn add_to(
        &self,
        cluster: &mut ClusterState,
        resource: &Arc<Resource>,
        name: &api_types::Name,
    ) -> Result<()> {
        let parts: Parts<&str> = postcard::from_bytes(&self.0)
            .map_err(|error| api_types::Error::from_chain("Unreadable", &error))?;
        let (uid, references, finalizers, labels, annotations, fields) = parts;
        let reference =
            |(api_version, kind, name, uid, controller, blocks): Reference<&str>| OwnerRef {
                api_version: api_version.into(),
                kind: kind.into(),
                name: name.into(),
                uid: uid.into(),
                controller,
                block_owner_deletion: Some(blocks),
            };
        let has_pairs = !labels.is_empty() || !annotations.is_empty();
        let meta = Meta {
            name: name.name().into(),
            namespace: name.namespace().into(),
            uid: uid.into(),
            labels: labels.into_iter().collect(),
            annotations: annotations.into_iter().collect(),
            finalizers: finalizers.into_iter().map(String::from).collect(),
            owner_references: references.into_iter().map(reference).collect(),
            ..Meta::default()
        };
        cluster.graph.add(resource, &meta);
        if has_pairs {
            cluster.details.add_metadata(&meta, Default::default(), Vec::new());
        }
        fields.map_or(Ok(()), |json| cluster.details.add(resource, uid, json.as_bytes()))
    }
}

/// The JSON of an object with only the fields at these JSON Pointers.
fn excerpt(object: &Value, first: [&'static str; 3], rest: Vec<&'static str>) -> String {
    let mut kept = json!({});
    for pointer in first.into_iter().chain(rest) {
        if let Some(value) = object.pointer(pointer) {
            *pointer.split('/').skip(1).fold(&mut kept, |at, key| &mut at[key]) = value.clone();
        }
    }
    kept.to_string()
}
