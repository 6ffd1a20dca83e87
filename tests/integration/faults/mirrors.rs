//! nodepool-mirror-cleaner. The guest is behind a second proxy, so faults strike on both sides.

use harness::campaign::{Run, Scenario};
use harness::hypershift::{CONTROLLER, Fleet, HOSTED_CLUSTER, NODE_POOL};
use harness::{Kind, Plane, json};

use super::late_news_of;

pub const POOLS: Scenario = Scenario {
    name: "mirrors",
    controller: CONTROLLER,
    values: || json!({}),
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

pub fn prepare(plane: &Plane) {
    Fleet { management: plane, guests: plane }.install();
}

fn pools(run: &mut Run) {
    let (plane, namespace) = (run.plane, run.namespace.clone());
    let hosted = Fleet { management: plane, guests: plane }.sketch(&namespace, "demo");
    run.also_through(&hosted.proxy);
    run.observe(HOSTED_CLUSTER, &namespace);
    run.observe(NODE_POOL, &namespace);
    run.observe(Kind::CONFIG_MAP, &hosted.control_plane);
    run.observe_leaves(Kind::CONFIG_MAP, &hosted.guest_namespace);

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
