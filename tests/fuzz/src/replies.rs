//! What an API server sends.

use api_client::{Item, Page, watch};
use api_types::{Meta, Partial};
use bytes::Bytes;
use ownership::{catalog::Catalog, discovery::Discovery};

use crate::Target;

pub const PROTOBUF: Target = Target {
    name: "protobuf",
    // One item, with a name, a UID, a time, a label, an owner, a finalizer and a manager.
    seeds: &[b"k8s\0\x12\x3d\x0a\x06\x12\x017\x1a\x01c\x12\x33\x0a\x31\x0a\x01n\x2a\x01u\
        \x4a\x02\x08\x01\x5a\x06\x0a\x01k\x12\x01v\x6a\x08\x0a\x01K\x22\x01o\x30\x01\x72\x01f\
        \x8a\x01\x0d\x0a\x01m\x12\x00\x3a\x06\x0a\x04null\x38\x01"],
    check: page,
};

pub const JSON: Target = Target {
    name: "json",
    seeds: &[
        br#"{"kind":"PodList","metadata":{"resourceVersion":"7","continue":"c"},"items":[
            {"metadata":{"name":"n","uid":"u","deletionTimestamp":"2030-01-01T00:00:00Z",
            "labels":{"k":"v"},"finalizers":["f"],"managedFields":[{"manager":"m","fieldsV1":{}}],
            "ownerReferences":[{"apiVersion":"a/v1","kind":"K","uid":"o","controller":true}]}}]}"#,
        br#"{"type":"ADDED","object":{"metadata":{"name":"n","resourceVersion":"8"}}}"#,
        br#"{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}"#,
    ],
    check: |input| page(input) | event(input),
};

pub const DISCOVERY: Target = Target {
    name: "discovery",
    seeds: &[br#"{"items":[{"metadata":{"name":"x.io"},"versions":[
        {"version":"v2","resources":[{"resource":"ws","responseKind":{"kind":"W"},
            "scope":"Namespaced","singularResource":"w","shortNames":["s"],"verbs":["list"]}]},
        {"version":"v1beta1","resources":[{"resource":"ws","responseKind":{"kind":"W"}}]},
        {"version":"v0","freshness":"Stale"}]}]}"#],
    check: discovery,
};

fn page(input: &[u8]) -> bool {
    let Ok(page) = Page::parse(&Bytes::copy_from_slice(input)) else { return false };
    // An empty list proves that an object is gone, so half of a reply must never pass for one.
    let half = input.trim_ascii_end();
    let half = Page::parse(&Bytes::copy_from_slice(&half[..half.len() / 2]));
    assert!(half.is_err() || input.starts_with(b"k8s\0"), "half of a list is a list");
    let mut reused = Meta::default();
    page.items.iter().fold(true, |all, item| all & object(item, &mut reused))
}

fn event(input: &[u8]) -> bool {
    let line = Bytes::copy_from_slice(input);
    watch::parse_line(&line).is_ok_and(|(_, item)| object(&item, &mut Meta::default()))
}

/// The quick reading of an object agrees with the full one, and keeps nothing of the last object.
fn object(item: &Item, reused: &mut Meta) -> bool {
    let _ = (item.managers(), item.parse::<Partial>());
    let outline = item.outline();
    assert_eq!(item.outline_into(reused).map(|()| reused.clone()), outline);
    let Ok(meta) = item.meta() else { return false };
    let bare = |meta| Meta { labels: <_>::default(), annotations: <_>::default(), ..meta };
    assert_eq!(outline.map(bare), Ok(bare(meta)));
    true
}

/// A reference to a version that is served is never taken for one to a type that is gone.
fn discovery(input: &[u8]) -> bool {
    let Ok(Discovery { items }) = serde_json::from_slice(input) else { return false };
    let catalog = Catalog::new(items, &[]);
    for resource in catalog.types().map(|ty| ty.current()) {
        let _ = (catalog.named(&resource.to_string()), catalog.gaps(|_| true));
        assert!(catalog.find(&resource.group, &resource.kind).is_some(), "{resource:?} is lost");
        catalog.judge(&resource.api_version(), &resource.kind);
    }
    true
}
