//! All five controllers at once, over the whole of one cluster that keeps changing.

use std::collections::BTreeMap;
use std::time::Duration;

use harness::guestoptions::{self, Upstream, force_delete};
use harness::hypershift::{self, Fleet};
use harness::metal3::{self, MACHINE_CRD, METAL3_MACHINE, Node};
use harness::publish::{self, Studio, is_complete, is_torn};
use harness::{COLLECTOR, Object, Plane, Propagation, Release, eventually, json, throughout};

use super::guests::guests_are;
use super::hosts::is_linked;
use super::migrator;

const ROUNDS: usize = 6;
const GROUP_CRD: &str = "virtualmachinegrouppublishrequests.vmoperator.vmware.com";

#[test]
fn five_controllers_do_not_fight_lose_no_host_and_fall_silent() {
    let plane = &Plane::start();
    super::prepare(plane);
    let flipped = [(MACHINE_CRD, ["v1beta1", "v1beta2"]), (GROUP_CRD, ["v1alpha5", "v1alpha6"])];
    flipped.iter().for_each(|(crd, both)| plane.serve(crd, both, both[0]));
    plane.start_collector();

    let (studio, upstream) = (Studio::new(plane), Upstream(plane));
    let namespace = &studio.namespace;
    let hosted = Fleet { management: plane, guests: plane }.host(namespace, "demo");
    // The migrator may collect anything, hosts too. Only their guard tells it not to.
    let collect = json!({"mode": "stalled", "resources": ["*"], "grace": "1s"});
    let install = |name, values| plane.release(name).values(values).install();
    let releases = [
        install(migrator::CONTROLLER, json!({"collect": collect, "auditInterval": "4s"})),
        install(metal3::CONTROLLER, json!({})),
        install(hypershift::CONTROLLER, json!({"grace": "1s"})),
        install(guestoptions::NAME, json!({"grace": "1s"})),
        studio.standalone(),
    ];
    let controllers = Vec::from_iter(releases[..4].iter().map(|release| release.run(&[])));
    let (publisher, _images) = (studio.run(&releases[4], &[]), studio.image_maker());
    let watch = || [publish::REQUEST, publish::GROUP].map(|kind| plane.watch(kind, namespace));
    let (mut statuses, mut history) = (watch(), Vec::new());

    // Each round adds one of everything, and deletes the last round's while the controllers work.
    let mut made = Vec::new();
    for round in 0..ROUNDS {
        let name = &format!("round-{round}");
        let (node, pool) = (Node::create(plane, namespace, name), hosted.add_pool(name));
        let version = format!("vmx-{}", 10 + round);
        // Upstream's order leaves gaps, and a busy machine can stretch one past the short grace.
        controllers[3].freeze();
        let version = upstream.version(&version, &[name, "shared"]);
        controllers[3].thaw();
        plane.create_with_status(&publish::vm_group(namespace, name, &["web"], &[]));
        let group = plane.create(&publish::group(namespace, name));
        node.wait_linked(plane);
        plane.wait(&guestoptions::guest(name), "it is owned", |guest| !guest.owners().is_empty());
        made.push((node, pool, version, group));

        match round {
            2 => flipped.iter().for_each(|(crd, both)| plane.serve(crd, both, both[1])),
            4 => flipped.iter().for_each(|(crd, both)| plane.serve(crd, &both[1..], both[1])),
            _ => {}
        }
        if [2, 4].contains(&round) {
            // A few seconds after its CRD changes, a watch ends and may not be resumable.
            let earlier = std::mem::replace(&mut statuses, watch());
            std::thread::sleep(Duration::from_millis(300));
            history.extend(earlier.iter().flat_map(|watch| watch.revisions()));
        }
        let Some((node, pool, version, _)) = round.checked_sub(1).map(|last| &made[last]) else {
            continue;
        };
        hosted.remove_pool(pool);
        force_delete(plane, version);
        match round % 3 {
            0 => plane.delete_with(&node.cluster, Propagation::Foreground),
            1 => plane.delete(&node.cluster),
            _ => {
                // With bmh-ownerref out of action, the collector and the migrator get their chance.
                controllers[1].freeze();
                node.strip_finalizers(plane);
                plane.delete(&node.metal3_machine);
                let host = node.host.name();
                controllers[0].wait_log_containing(&["Guarded", "baremetalhosts", host]);
                controllers[1].thaw();
            }
        }
        node.wait_unowned(plane);
        node.release(plane);
    }

    let (node, pool, version, _) = &made[ROUNDS - 1];
    let guests = [(node.host.name(), version.name()), ("shared", version.name())];
    eventually("the last round's host is linked", || {
        is_linked(plane, &node.host, &node.metal3_machine)
    });
    eventually("the other machines are gone", || plane.list(METAL3_MACHINE, namespace).len() == 1);
    eventually("only its mirror is left", || hosted.config_maps() == [pool.mirror.name()]);
    eventually("only its guests are left", || guests_are(plane, &guests));
    eventually("every group is published, and its child's reference is current", || {
        plane.list(publish::REQUEST, namespace).iter().all(|child| {
            child.finalizers().is_empty() && child.owners()[0]["apiVersion"] == publish::GROUP.0
        }) && made.iter().all(|(.., group)| is_complete(&plane.get(group)))
    });

    // Two audits, each of which could set the migrator off again.
    let audited = || controllers[0].metric("kinship_audit_timestamp_seconds", &[]);
    let next_audit = || {
        let last = audited();
        eventually("the migrator audits", || audited() > last);
    };
    next_audit();
    let count = || releases.iter().map(|release| release.writes().len()).collect::<Vec<_>>();
    let at_rest = count();
    next_audit();
    throughout(Duration::from_secs(2), "nobody writes", || count() == at_rest);

    assert!(made.iter().all(|(node, ..)| node.host_lives(plane)), "a host is lost");
    let host_deletes = |user: &str| {
        let writes = plane.writes(user).into_iter();
        writes.filter(|it| it.verb == "delete" && it.resource == "baremetalhosts").count()
    };
    assert!(host_deletes(COLLECTOR) > 0, "the collector never came for a host");
    assert!(releases.iter().all(|release| host_deletes(&release.user()) == 0));
    assert!(plane.exists(&pool.mirror));
    assert_eq!(studio.vcenter.captures(), ROUNDS);
    history.extend(statuses.iter().flat_map(|watch| watch.revisions()));
    assert!(!history.iter().any(|it| is_torn(&it.object)));
    for controller in controllers.iter().chain([&publisher]) {
        for reason in ["Contested", "Panic"] {
            assert_eq!(controller.logged(&[("reason", reason)]), Vec::<harness::Value>::new());
        }
    }
    assert_no_fight(&releases);
}

/// In a fight the same patch lands on one object again and again.
fn assert_no_fight(releases: &[Release]) {
    let mut times = BTreeMap::<_, usize>::new();
    for write in releases.iter().flat_map(Release::writes).filter(|write| write.succeeded()) {
        let changes = write.body.items("").iter().filter(|operation| {
            let is_reference = operation.text("/path").starts_with("/metadata/ownerReferences");
            is_reference && operation["op"] != "remove" && operation["value"] != json!([])
        });
        for change in changes {
            *times.entry(format!("{} {} {change}", write.resource, write.name)).or_default() += 1;
        }
    }
    times.retain(|_, times| *times > 2);
    assert!(times.is_empty(), "{times:#?}");
}
