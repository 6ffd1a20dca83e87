//! A guest that sends too much fails by name, and alone.

use std::sync::atomic::{AtomicUsize, Ordering};

use harness::{Fate, Mock, json};
use nodepool_mirror_cleaner::api::{GUEST_NAMESPACE, KUBELET_CONFIG};

use super::*;

#[test]
fn a_guest_whose_answers_never_end_is_named_and_recovers() {
    let planes = PLANES.get();
    let (healthy, release) = planes.site(json!({}));
    let faults = [
        ("reply", Fate::Endless, "list", "the reply is larger than the limit of 4 MiB"),
        ("event", Fate::Endless, "watch", "an event is larger than the limit of 4 MiB"),
        ("pages", Fate::Circle, "list", "the same continue token twice"),
    ];
    let sick = faults.map(|(name, fate, verb, cause)| {
        let hosted = planes.beside(&healthy, name);
        let rule = hosted.proxy.rule(fate, move |call| call.verb == verb);
        (hosted, rule, cause)
    });
    let controller = release.run(&[]);
    for (hosted, _, cause) in &sick {
        let note = planes.management.wait_event(&hosted.cluster, "GuestOverLimit");
        assert!(note.text("/note").contains(cause), "{note}");
    }
    planes.guests.wait_gone(&healthy.add_orphan("orphan"));
    for (hosted, rule, _) in sick {
        assert_eq!(
            controller.logged(&[("key", &hosted.key("")), ("reason", "GuestOverLimit")]).len(),
            1
        );
        drop(rule);
        planes.guests.wait_gone(&hosted.add_orphan("orphan"));
    }
}

#[test]
fn a_guest_with_too_many_or_too_large_objects_is_named() {
    let planes = PLANES.get();
    let (many, release) = planes.site(json!({}));
    let large = planes.beside(&many, "large");
    // Each page has a new token and new objects, for ever.
    let guests =
        [(&many, 500, 0, "the limit of 5000"), (&large, 4, 200_000, "the limit of 16 MiB")];
    let guests = guests.map(|(hosted, objects, bytes, cause)| {
        let next = AtomicUsize::new(0);
        let mock = Mock::start(planes.guests.identity(), move |_| {
            let new = || next.fetch_add(1, Ordering::Relaxed).to_string();
            let item = |_| metadata(json!({
                "namespace": GUEST_NAMESPACE, "name": new(), "labels": {KUBELET_CONFIG: "true"},
                "annotations": {api_types::IGNORE: "x".repeat(bytes)},
            }));
            (200, json!({"metadata": {"continue": new()}, "items": Vec::from_iter((0..objects).map(item))}))
        });
        let mut kubeconfig = hosted.kubeconfig();
        kubeconfig["clusters"][0]["cluster"]["server"] = mock.url().into();
        hosted.publish(kubeconfig);
        (hosted, mock, cause)
    });
    let _controller = release.run(&[]);
    for (hosted, _, cause) in &guests {
        let note = planes.management.wait_event(&hosted.cluster, "GuestOverLimit");
        assert!(note.text("/note").contains(cause), "{note}");
    }
}
