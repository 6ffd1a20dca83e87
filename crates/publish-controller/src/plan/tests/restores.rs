//! Requests and groups that a restore has made.

use super::{
    groups::{child, group_view},
    *,
};
use crate::{
    api::{
        MANAGED_BY, QUOTA_CHECK,
        origin::{ORIGINAL_UID, PUBLISH_AGAIN, VELERO_RESTORE},
    },
    plan::{group, needs_preflight, request::plan},
};

fn by_velero() -> Value {
    json!({"metadata": {"labels": {VELERO_RESTORE: "nightly"}}})
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

/// The plan for a request that nothing in the cluster or in vCenter keeps from uploading.
fn cleared(object: &Value) -> Plan {
    let mut view = view(&standalone(), object);
    let may_upload = needs_preflight(&standalone(), &view);
    view.vcenter = preflight(Occupant::Nobody);
    let plan = plan(&standalone(), &view, now());
    assert_eq!(may_upload, summary(&plan).contains("Upload"), "{object}");
    plan
}

#[test]
fn a_restored_request_uploads_only_if_its_own_uid_is_allowed_to() {
    let (held, runs) = ("Restored (Restored)", "FinalizerAdded Attempt Upload");
    let failure =
        merged(condition("Uploaded", "UploadFailure"), json!({"message": "attempt 1 failed: "}));
    let retrying = json!({"status": {"attempts": 1, "conditions": [failure]}});
    let ours = json!({"metadata": {"finalizers": [OURS]}});
    for (patch, expected) in [
        (json!({}), runs),
        (annotated(ORIGINAL_UID, "uid-web"), runs),
        (annotated(ORIGINAL_UID, "earlier"), held),
        (by_velero(), held),
        (merged(by_velero(), retrying), held),
        (merged(by_velero(), ours), "Restored FinalizerRemoved (Restored)"),
        (merged(by_velero(), annotated(QUOTA_CHECK, "true")), "Restored QuotaReset (Restored)"),
        (merged(by_velero(), annotated(PUBLISH_AGAIN, "earlier")), held),
        (merged(by_velero(), annotated(PUBLISH_AGAIN, "uid-web")), runs),
    ] {
        assert_eq!(summary(&cleared(&request(patch.clone()))), expected, "{patch}");
    }
}

#[test]
fn a_request_that_has_uploaded_is_held_under_any_other_uid() {
    let original = request(json!({}));
    let begun = applied(&cleared(&original), &original);
    let copy = merged(begun, json!({"metadata": {"uid": "new"}, "status": null}));
    let held = applied(&cleared(&copy), &copy);
    let message = held["status"]["conditions"][0]["message"].as_str().unwrap();
    assert!(message.ends_with("virtualmachinepublishrequest/web kinship.dev/publish-again=new"));
    assert_eq!(summary(&cleared(&held)), "(Restored)");
}

#[test]
fn a_request_that_has_lost_its_count_of_attempts_makes_no_more() {
    let uncounted = request(json!({"status": {"lastAttemptTime": EARLIER}}));
    assert_eq!(summary(&cleared(&uncounted)), "AttemptsUnknown (AttemptsUnknown)");
}

#[test]
fn a_restored_group_makes_no_child_until_it_may_and_then_only_those_that_it_lacks() {
    let plan_for = |group: &Value, children: &[Value]| {
        group::plan(&standalone(), &group_view(&standalone(), group, children), now())
    };
    let orphan = json!({"metadata": {"ownerReferences": null, "labels": {MANAGED_BY: "earlier"}}});
    let restored_child = [child("ca", "a", merged(by_velero(), orphan))];
    let original = object("G", json!({}));
    let begun = applied(&plan_for(&original, &[]), &original);
    let with_status = merged(begun, json!({"metadata": {"uid": "new"}}));
    assert_eq!(summary(&plan_for(&with_status, &[])), "(Restored)");

    let group = merged(with_status, json!({"status": null}));
    assert_eq!(summary(&plan_for(&group, &[])), "Restored (Restored)");
    assert_eq!(
        summary(&plan_for(&group, &restored_child)),
        "Restored ReferenceRestored (Restored)"
    );
    let allowed = merged(group, annotated(PUBLISH_AGAIN, "new"));
    assert_eq!(
        summary(&plan_for(&allowed, &restored_child)),
        "Progress ChildCreated ReferenceRestored Resumed"
    );
}

#[test]
fn a_new_child_of_a_restored_group_does_not_look_restored() {
    let args = ScopeArgs { selector: Some("tier".parse().unwrap()), ..ScopeArgs::default() };
    let settings =
        Settings { scope: Scope::new("publish-controller", "test", args), ..standalone() };
    let group = merged(object("G", by_velero()), annotated(PUBLISH_AGAIN, "uid-G"));
    let group = merged(group, json!({"metadata": {"labels": {"tier": "web"}}}));
    let plan = group::plan(&settings, &group_view(&settings, &group, &[]), now());
    let Action::Create(child) = &plan.steps.last().unwrap().action else { panic!("{plan:?}") };
    assert_eq!(child["metadata"]["labels"], json!({"tier": "web", MANAGED_BY: "uid-G"}));
}
