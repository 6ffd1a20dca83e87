//! The protobuf form of metadata lists, which is much cheaper than JSON on both ends.
//! Only the fields that we read are declared; the rest is skipped.

use bytes::Bytes;
use jiff::Timestamp;
use prost::{DecodeError, Message};

use super::{Item, Manager, Page};
use crate::{Meta, OwnerRef};

pub const MAGIC: &[u8] = b"k8s\0";

#[derive(Message)]
struct Envelope {
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Message)]
struct List {
    #[prost(message, required, tag = "1")]
    metadata: ListMeta,
    #[prost(message, repeated, tag = "2")]
    items: Vec<Wrapped>,
}

#[derive(Message)]
struct ListMeta {
    #[prost(string, tag = "2")]
    resource_version: String,
    #[prost(string, tag = "3")]
    next: String,
}

/// Both an item around its metadata, and `fieldsV1` around its JSON.
#[derive(Message)]
struct Wrapped {
    #[prost(bytes = "bytes", tag = "1")]
    inner: Bytes,
}

#[derive(Message)]
struct Outline {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(int64, tag = "7")]
    generation: i64,
    #[prost(message, optional, tag = "8")]
    created: Option<Time>,
    #[prost(message, optional, tag = "9")]
    deleted: Option<Time>,
    #[prost(message, repeated, tag = "13")]
    owners: Vec<Owner>,
    #[prost(string, repeated, tag = "14")]
    finalizers: Vec<String>,
}

#[derive(Message)]
struct Maps {
    #[prost(message, repeated, tag = "11")]
    labels: Vec<Pair>,
    #[prost(message, repeated, tag = "12")]
    annotations: Vec<Pair>,
}

#[derive(Message)]
struct Pair {
    #[prost(string, tag = "1")]
    key: String,
    // Bytes, because a protobuf client can store an annotation that is not UTF-8.
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
}

#[derive(Message)]
struct Time {
    #[prost(int64, tag = "1")]
    seconds: i64,
}

#[derive(Message)]
struct Owner {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(string, tag = "4")]
    uid: String,
    #[prost(string, tag = "5")]
    api_version: String,
    #[prost(bool, optional, tag = "6")]
    controller: Option<bool>,
    #[prost(bool, optional, tag = "7")]
    block_owner_deletion: Option<bool>,
}

#[derive(Message)]
struct Managed {
    #[prost(message, repeated, tag = "17")]
    entries: Vec<ManagedEntry>,
}

#[derive(Message)]
struct ManagedEntry {
    #[prost(string, tag = "1")]
    manager: String,
    #[prost(string, tag = "2")]
    operation: String,
    #[prost(message, required, tag = "7")]
    fields: Wrapped,
}

pub fn page(body: &Bytes) -> Result<Page, DecodeError> {
    let list = List::decode(Envelope::decode(body.slice(MAGIC.len()..))?.raw)?;
    Ok(Page {
        items: list.items.into_iter().map(|item| Item::Protobuf(item.inner)).collect(),
        resource_version: list.metadata.resource_version,
        next: list.metadata.next,
    })
}

pub fn outline(bytes: &[u8]) -> Result<Meta, DecodeError> {
    let outline = Outline::decode(bytes)?;
    let time = |time: Time| Timestamp::from_second(time.seconds).unwrap_or_default();
    let owner = |Owner { kind, name, uid, api_version, controller, block_owner_deletion }| {
        OwnerRef { api_version, kind, name, uid, controller, block_owner_deletion }
    };
    Ok(Meta {
        name: outline.name,
        namespace: outline.namespace,
        uid: outline.uid,
        resource_version: outline.resource_version,
        generation: outline.generation,
        creation_timestamp: outline.created.map(time),
        deletion_timestamp: outline.deleted.map(time),
        finalizers: outline.finalizers.into(),
        owner_references: outline.owners.into_iter().map(owner).collect(),
        ..Meta::default()
    })
}

pub fn meta(bytes: &[u8]) -> Result<Meta, DecodeError> {
    let maps = Maps::decode(bytes)?;
    let pair = |pair: Pair| (pair.key, String::from_utf8_lossy(&pair.value).into_owned());
    let pairs = |pairs: Vec<Pair>| pairs.into_iter().map(pair).collect();
    Ok(Meta { labels: pairs(maps.labels), annotations: pairs(maps.annotations), ..outline(bytes)? })
}

pub fn managers(bytes: &[u8]) -> Result<Vec<Manager>, DecodeError> {
    let manager = |entry: ManagedEntry| Manager {
        manager: entry.manager,
        operation: entry.operation,
        fields: serde_json::from_slice(&entry.fields.inner).unwrap_or_default(),
    };
    Ok(Managed::decode(bytes)?.entries.into_iter().map(manager).collect())
}

/// The message of a refusal, which comes in the form that was asked for.
pub fn refusal(body: &Bytes) -> String {
    #[derive(Message)]
    struct Status {
        #[prost(string, tag = "3")]
        message: String,
    }
    let status = Envelope::decode(body.slice(MAGIC.len()..)).and_then(|e| Status::decode(e.raw));
    status.unwrap_or_default().message
}
