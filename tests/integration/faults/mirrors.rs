//! nodepool-mirror-cleaner. The guest is behind a second proxy, so faults strike on both sides.

use std::time::{Duration, Instant};

use harness::campaign::{Run, Scenario};
use harness::hypershift::{CONTROLLER, Fleet, HOSTED_CLUSTER, Hosted, NODE_POOL};
use harness::{Call, Fate, Kind, Object, Plane, json};

use super::late_news_of;

pub const POOLS: Scenario = Scenario {
    name: "mirrors",
    controller: CONTROLLER,
    // A restart forgets the deletes that were seen, and the outcome must not depend on that.
    values: || json!({"grace": "0s"}),
    cluster_scoped: false,
    play: pools,
};

/// The same story, with its faults at the Lease. Leader election is the same in every controller.
pub const ELECTED: Scenario = Scenario {
    name: "elected",
    play: |run| {
        run.elect();
        pools(run);
    },
    ..POOLS
};

pub const RESTORE: Scenario =
    Scenario { name: "restored-mirrors", values: || json!({}), play: restore, ..POOLS };

pub fn prepare(plane: &Plane) {
    Fleet { management: plane, guests: plane }.install();
}

fn observe<'a>(run: &mut Run<'a>) -> Hosted<'a> {
    let (plane, namespace) = (run.plane, run.namespace.clone());
    let hosted = Fleet { management: plane, guests: plane }.sketch(&namespace, "demo");
    run.also_through(&hosted.proxy);
    run.observe(HOSTED_CLUSTER, &namespace);
    run.observe(NODE_POOL, &namespace);
    run.observe(Kind::CONFIG_MAP, &hosted.control_plane);
    run.observe_leaves(Kind::CONFIG_MAP, &hosted.guest_namespace);
    hosted
}

fn pools(run: &mut Run) {
    let (plane, hosted) = (run.plane, observe(run));
    let (blue, green, orphan) = run.start(&[], || {
        hosted.publish(hosted.kubeconfig());
        plane.create_with_status(&hosted.cluster);
        let [blue, green] = ["blue", "green"].map(|name| hosted.add_pool(name));
        // From here on, only its NodePool keeps green's mirror.
        plane.delete(&green.source);
        (blue, green, hosted.add_orphan("orphan"))
    });
    run.until("the old orphan is gone", || !plane.exists(&orphan));

    let late = late_news_of(run, "nodepools");
    run.at_once(|| {
        plane.delete(&green.pool);
        plane.create(&hosted.pool("green"));
    });
    run.until("green, made again, has kept its mirror", || plane.exists(&green.mirror));
    drop(late);

    hosted.remove_pool(&blue);
    run.until("blue's mirror has followed it", || !plane.exists(&blue.mirror));

    // A view of the past now shows an orphan where a live pool's mirror is.
    let again = run.at_once(|| hosted.add_pool("blue"));
    run.until("a new blue has a mirror of the old name", || plane.exists(&again.mirror));
    run.finish();
}

/// The guest keeps its mirrors while the management cluster is restored, wiped and restored again.
/// The objects come with new UIDs and no status, in a different order for each NodePool.
fn restore(run: &mut Run) {
    let (plane, hosted) = (run.plane, observe(run));
    let cluster = || plane.create(&hosted.cluster.clone().with(json!({"status": null})));
    let pool = |name| plane.create(&hosted.pool(name));
    let source = |name| plane.create(&hosted.source(name, name));
    let mirrors_stay = || hosted.config_maps() == ["a", "b", "c"];

    let (first, mut parts) = run.start(&[], || {
        hosted.publish(hosted.kubeconfig());
        plane.create_all(["a", "b", "c"].map(|name| hosted.mirror(name, name)));
        let early = vec![pool("a"), source("b")];
        (cluster(), early)
    });
    run.until("the mirrors wait for the rest", mirrors_stay);

    parts.extend(run.at_once(|| [source("a"), pool("b"), source("c"), pool("c")]));
    run.until("everything is back", mirrors_stay);

    // The controller hears of the new HostedCluster before it hears that the NodePools have gone.
    let is_news = |call: &Call| call.verb == "deleted" && call.resource == "nodepools";
    let late = run.proxy().rule(Fate::Delay(Duration::from_millis(100)), is_news);
    run.at_once(|| {
        [first].iter().chain(&parts).for_each(|object| plane.delete(object));
        cluster();
    });
    run.until("the mirrors wait for a second restore", mirrors_stay);
    drop(late);

    // A fault can hide a delete from the controller, so the delete is repeated.
    let mut last_delete = None::<Instant>;
    run.until("a NodePool that is seen deleted takes its mirror along", || {
        let is_done = hosted.config_maps() == ["a", "b"];
        if !is_done && last_delete.is_none_or(|at| at.elapsed() > Duration::from_secs(2)) {
            plane.delete(&pool("c"));
            last_delete = Some(Instant::now());
        }
        is_done
    });
    run.finish();
}
