//! The caches are behind, or cannot be filled.

use std::time::{Duration, Instant};

use harness::metal3::Node;
use harness::{Call, Controller, Fate, Object, Proxy, eventually, json};

use super::{install, nodes, site, written};

fn wait_stale(controller: &Controller, reason: &str) {
    let labels = [("reason", reason), ("outcome", "stale")];
    controller.wait_metric("kinship_writes_total", &labels, |count| count > 0.0);
}

#[test]
fn a_machine_is_not_let_go_for_a_host_that_the_cache_has_not_seen() {
    let (plane, namespace) = site("unseen-host");
    let (release, proxy) = (install(&plane, &namespace, json!({})), Proxy::start(&plane));
    let blind = proxy.hold(|call| call.is_event() && call.resource == "baremetalhosts");
    let behind = release.run_via(&proxy, &[]);
    behind.freeze();
    // Another replica links a new host, and dies.
    let (node, former) = (Node::create(&plane, &namespace, "a"), release.run(&[]));
    node.wait_linked(&plane);
    former.kill();

    plane.delete(&node.metal3_machine);
    behind.thaw();
    wait_stale(&behind, "HostDone");
    node.wait_held(&plane, true);
    drop(blind);
    node.wait_unowned(&plane);
    plane.wait_event(&node.metal3_machine, "WaitingForHost");
}

#[test]
fn one_host_s_answer_does_not_grow_old_while_another_s_is_awaited() {
    let (plane, namespace) = site("slow-host");
    let (release, proxy) = (install(&plane, &namespace, json!({})), Proxy::start(&plane));
    let (controller, node) = (release.run_via(&proxy, &[]), Node::create(&plane, &namespace, "a"));
    node.wait_linked(&plane);
    let held_for = json!({"metadata": {"annotations": {::bmh_ownerref::api::HELD_FOR: "a,b"}}});
    let (slow, since) = (proxy.hold(|call| call.name == "b"), Instant::now());
    {
        let _at_once = proxy.pause();
        plane.merge(&node.metal3_machine, held_for);
        node.set_owners(&plane, &[]);
        node.release(&plane);
    }
    slow.wait();
    let is_answered = |call: &Call| {
        call.resource == "baremetalhosts"
            && call.verb == "list"
            && call.name == "a"
            && call.code.is_some()
    };
    eventually("the first host has been read", || proxy.calls_since(since).iter().any(is_answered));

    let _blind = proxy.hold(|call| call.is_event() && call.resource == "baremetalhosts");
    node.set_owners(&plane, &[node.metal3_machine.reference()]);
    std::thread::sleep(Duration::from_secs(1));
    slow.release(Fate::Pass);
    wait_stale(&controller, "NoHost");
    node.wait_held(&plane, true);
}

#[test]
fn no_reference_is_added_to_a_machine_that_has_just_been_deleted() {
    let (plane, namespace) = site("just-deleted");
    let (release, proxy) = (install(&plane, &namespace, json!({})), Proxy::start(&plane));
    let node = Node::create(&plane, &namespace, "a");
    let controller = release.run_via(&proxy, &[]);
    node.wait_linked(&plane);
    eventually("its caches show its writes", || {
        let seen = |call: &&Call| call.verb == "modified";
        proxy.calls().iter().filter(seen).count() >= 2
    });

    let _blind = proxy.hold(|call| call.is_event() && call.resource == "metal3machines");
    plane.delete(&node.metal3_machine);
    let stale = || controller.metric("kinship_writes_total", &[("outcome", "stale")]);
    let before = stale();
    node.set_owners(&plane, &[]);
    eventually("it has tried twice", || stale() > before + 1.0);
    assert!(plane.get(&node.host).owners().is_empty());
}

#[test]
fn an_unreadable_guard_is_neither_there_nor_missing() {
    let (plane, namespace) = site("unreadable");
    let (release, proxy) = (install(&plane, &namespace, json!({})), Proxy::start(&plane));
    let [kept, deleted] = nodes(&plane, &namespace, ["kept", "deleted"]);
    let former = release.run(&[]);
    [&kept, &deleted].iter().for_each(|node| node.wait_linked(&plane));
    former.kill();

    let refusal = proxy.rule(Fate::Refuse(403), |call| call.resource.starts_with("validating"));
    let new = Node::create(&plane, &namespace, "new");
    let controller = release.run_via(&proxy, &[]);
    plane.wait_event(&new.host, "GuardUnknown");
    plane.delete(&deleted.metal3_machine);
    deleted.wait_unowned(&plane);
    assert_eq!(controller.metric("kinship_guard_effective", &[]), 0.0);
    assert_eq!((written(&release, "kept").len(), written(&release, "new").len()), (2, 0));

    drop(refusal);
    new.wait_linked(&plane);
}
