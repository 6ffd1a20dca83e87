//! A [`Child`] in one small allocation, for those who keep very many.

use std::sync::Arc;

use api_types::{Meta, OwnerRef, Resource};
use jiff::Timestamp;
use ownership::snapshot::{FieldManager, Seen};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Child;

/// All of a [`Child`] but its type, namespace and name, which its keeper has anyway.
pub struct Packed(Box<[u8]>);

/// The UID, resourceVersion, generation, creation, deletion, finalizers and references.
type Fields<'a> =
    (Uid<'a>, &'a str, i64, Option<i64>, Option<Timestamp>, Box<[String]>, Vec<Reference<'a>>);
/// The `apiVersion`, kind and name, the UID, the two flags, and the writer.
type Reference<'a> = ([&'a str; 3], Uid<'a>, [Option<bool>; 2], Option<(&'a str, bool)>);

/// Kubernetes compares UIDs as text, so only the spelling that it generates itself is shortened.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Uid<'a> {
    Generated([u8; 16]),
    Other(&'a str),
}

impl<'a> Uid<'a> {
    fn new(text: &'a str) -> Self {
        let short = Uuid::try_parse(text).ok().map(|uuid| Self::Generated(uuid.into_bytes()));
        short.filter(|short| short.text() == text).unwrap_or(Self::Other(text))
    }

    fn text(self) -> String {
        match self {
            Self::Generated(bytes) => Uuid::from_bytes(bytes).to_string(),
            Self::Other(text) => text.into(),
        }
    }
}

impl Packed {
    pub fn new(Child { object: Seen { meta, .. }, writers }: &Child) -> Self {
        let references = meta.owner_references.iter().zip(writers).map(|(it, writer)| {
            let writer = writer.as_ref().map(|writer| (&*writer.name, writer.applies));
            let texts = [&*it.api_version, &it.kind, &it.name];
            (texts, Uid::new(&it.uid), [it.controller, it.block_owner_deletion], writer)
        });
        let fields: Fields<'_> = (
            Uid::new(&meta.uid),
            &meta.resource_version,
            meta.generation,
            meta.creation_timestamp.map(Timestamp::as_second),
            meta.deletion_timestamp,
            meta.finalizers.clone(),
            references.collect(),
        );
        Self(postcard::to_allocvec(&fields).expect("plain values can be encoded")[..].into())
    }

    pub fn unpack(&self, resource: &Arc<Resource>, namespace: &str, name: &str) -> Child {
        let fields: Fields<'_> = postcard::from_bytes(&self.0).expect("`new` has encoded them");
        let (uid, version, generation, created, deletion_timestamp, finalizers, references) =
            fields;
        let reference = |(texts, uid, [controller, block_owner_deletion], _): &Reference<'_>| {
            let ([api_version, kind, name], uid) = (texts.map(String::from), uid.text());
            let (controller, block_owner_deletion) = (*controller, *block_owner_deletion);
            OwnerRef { api_version, kind, name, uid, controller, block_owner_deletion }
        };
        let writer = |(.., writer): &Reference<'_>| {
            writer.map(|(name, applies)| FieldManager { name: name.into(), applies })
        };
        let meta = Meta {
            name: name.into(),
            namespace: namespace.into(),
            uid: uid.text(),
            resource_version: version.into(),
            generation,
            creation_timestamp: created.and_then(|second| Timestamp::from_second(second).ok()),
            deletion_timestamp,
            finalizers,
            owner_references: references.iter().map(reference).collect(),
            ..Meta::default()
        };
        let object = Seen { resource: resource.clone(), meta };
        Child { object, writers: references.iter().map(writer).collect() }
    }
}

#[cfg(test)]
mod tests {
    use api_client::Item;
    use serde_json::json;

    use super::*;

    #[test]
    fn packing_loses_nothing() {
        let reference = |uid| json!({"apiVersion": "a/v1", "kind": "K", "name": "ö\0", "uid": uid});
        let mut references = [reference("00000000-0000-4000-8000-00000000000a"), reference("2")];
        references[0]["controller"] = true.into();
        references[1]["blockOwnerDeletion"] = false.into();
        let fields = json!({"f:metadata": {"f:ownerReferences": {r#"k:{"uid":"2"}"#: {}}}});
        let object = json!({"metadata": {
            "namespace": "n", "name": "c", "uid": "u", "resourceVersion": "7", "generation": 3,
            "creationTimestamp": "2025-01-01T00:00:00Z", "deletionTimestamp": "2025-02-01T00:00:00Z",
            "finalizers": ["x", "y"], "ownerReferences": references,
            "managedFields": [{"manager": "helm", "operation": "Apply", "fieldsV1": fields}],
        }});
        let resource = Resource::namespaced("v1", "Pod", "pods");
        let child = Child::read(&resource, &Item::from(&object)).unwrap().unwrap();
        let unpacked = Packed::new(&child).unpack(&resource, "n", "c");
        assert_eq!(unpacked.object, child.object);
        assert_eq!(
            unpacked.writers,
            [None, Some(FieldManager { name: "helm".into(), applies: true })]
        );
    }

    #[test]
    fn a_uid_keeps_its_spelling() {
        let usual = "0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d";
        assert!(matches!(Uid::new(usual), Uid::Generated(_)));
        let (braced, urn) = (format!("{{{usual}}}"), format!("urn:uuid:{usual}"));
        for text in [usual, &usual.to_uppercase(), &usual.replace('-', ""), &braced, &urn, ""] {
            assert_eq!(Uid::new(text).text(), text);
        }
    }
}
