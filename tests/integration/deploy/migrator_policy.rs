//! The migrator's account has wide rights, and its admission policy holds it to its job.

use harness::{Client, Kind, Object, Propagation, Value, Verb, json};

use super::PLANE;

const WIDGET: Kind = Kind("example.com/v1", "Widget");
const DELETE: Verb = Verb::Delete(Propagation::Background);

/// An owner, and a built-in and a custom child whose references name a version that is gone.
fn family(admin: &Client, namespace: &str) -> [Value; 2] {
    let owner = admin.create(&WIDGET.named(namespace, "owner")).reference();
    let owner = owner.with(json!({"apiVersion": "example.com/v0", "blockOwnerDeletion": true}));
    let metadata = json!({
        "ownerReferences": [owner],
        "labels": {"a": "b"},
        "finalizers": ["example.com/hold", "foregroundDeletion"],
    });
    let child = |kind: Kind, content| {
        admin.create(
            &kind.named(namespace, "child").with(json!({"metadata": metadata})).with(content),
        )
    };
    [
        child(Kind::CONFIG_MAP, json!({"data": {"a": "b"}})),
        child(WIDGET, json!({"data": {"a": "b"}})),
    ]
}

fn rewrite() -> Verb<'static> {
    let path = "/metadata/ownerReferences/0/apiVersion";
    Verb::Patch(json!([{"op": "replace", "path": path, "value": "example.com/v1"}]))
}

fn finalizers(list: Value) -> Verb<'static> {
    Verb::Merge(json!({"metadata": {"finalizers": list}}))
}

#[track_caller]
fn refused(client: &Client, verb: Verb, object: &Value, why: &str) {
    let action = format!("{verb:?}");
    let error = client.attempt(verb, object).expect_err(&action);
    assert!(error.code == 403 && error.message.contains(why), "{action}: {error}");
}

#[test]
fn it_may_change_owner_references_and_nothing_else() {
    let plane = PLANE.get();
    let namespace = plane.namespace("policy");
    let release = plane.release("ownerref-migrator").install();
    let migrator = release.client();
    let children = family(&plane, &namespace);

    for child in &children {
        migrator.attempt(rewrite(), child).unwrap();
        for patch in [
            json!({"data": {"a": "c"}}),
            json!({"data": null}),
            json!({"immutable": true}),
            json!({"metadata": {"labels": {"a": "c"}}}),
            json!({"metadata": {"labels": null}}),
            json!({"metadata": {"annotations": {"a": "b"}}}),
            json!({"metadata": {"finalizers": ["example.com/hold"]}}),
        ] {
            refused(&migrator, Verb::Merge(patch), child, "only metadata.ownerReferences");
        }
        refused(&migrator, DELETE, child, "may only update");
        refused(&migrator, Verb::Get, child, "cannot get");
    }
    refused(&migrator, Verb::Status(json!({"a": "b"})), &children[1], "subresource");

    let lease = migrator.create(&Kind::LEASE.named(release.namespace(), release.name()));
    migrator.attempt(Verb::Replace, &lease.with(json!({"spec": {"holderIdentity": "a"}}))).unwrap();
    let other = Kind::LEASE.named(release.namespace(), "other");
    refused(&migrator, Verb::Create, &other, "may only update");
    migrator.create(&Kind::EVENT.named(&namespace, "event").with(json!({
        "regarding": {"kind": "Widget", "namespace": namespace, "name": "child"},
        "eventTime": "2025-01-01T00:00:00.000000Z", "type": "Normal", "reason": "Test",
        "action": "Test", "reportingController": "kinship.dev/test", "reportingInstance": "test",
    })));
    plane.wait_event(&children[1], "Test");
    harness::eventually_eq("the audit log has both rewrites", 2, || {
        release.writes().iter().filter(|write| write.succeeded()).count()
    });
}

#[test]
fn collecting_lets_it_delete_the_named_resources_and_release_a_foreground_delete() {
    let plane = PLANE.get();
    let namespace = plane.namespace("collect");
    let values = json!({"collect": {"mode": "stalled", "resources": ["w?dgets.*.com"]}});
    let release = plane.release("ownerref-migrator").watching(&namespace).values(values).install();
    let migrator = release.client();
    let [config_map, widget] = family(&plane, &namespace);

    migrator.attempt(rewrite(), &widget).unwrap();
    refused(&migrator, finalizers(json!(["foregroundDeletion"])), &widget, "change no other");
    refused(&migrator, finalizers(json!(null)), &widget, "change no other");
    migrator.attempt(finalizers(json!(["example.com/hold"])), &widget).unwrap();
    migrator.attempt(DELETE, &widget).unwrap();
    refused(&migrator, DELETE, &config_map, "delete in collect.resources");
    migrator.list(Kind::POLICY, "");
}

#[test]
fn api_groups_and_namespaces_narrow_its_rights() {
    let plane = PLANE.get();
    let (inside, outside) = (plane.namespace("inside"), plane.namespace("outside"));
    let values = json!({"apiGroups": ["example.com"], "clusterOwners": ["nodes.core"]});
    let release = plane.release("ownerref-migrator").watching(&inside).values(values).install();
    let may_list = |kind, namespace: &str| {
        release.client().raw("GET", &plane.collection(kind, namespace), None).is_ok()
    };

    assert!(release.flags(&[]).contains(&"--include=example.com/*".to_owned()));
    assert!(
        may_list(WIDGET, &inside) && may_list(Kind("v1", "Node"), "") && may_list(Kind::CRD, "")
    );
    assert!(!may_list(WIDGET, &outside) && !may_list(Kind::SECRET, &inside));
}
