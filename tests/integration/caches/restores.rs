//! etcd is restored under running caches.

use std::time::Instant;

use api_types::{Name, Partial, Resource};
use harness::{Fate, Kind, Object, Plane, Proxy, eventually, eventually_eq, json};

use super::*;

/// A cache of the ConfigMaps of one namespace, with a connection of its own.
struct Reader {
    cache: Cache<Partial>,
    cluster: Cluster,
    proxy: Proxy,
    _running: (Sources, Vec<Task>),
}

impl Reader {
    fn start(plane: &Plane, namespace: &str, adjust: fn(Cluster) -> Cluster) -> Self {
        let (proxy, kubeconfig) = (Proxy::start(plane), std::fs::read(plane.kubeconfig()).unwrap());
        let mut kubeconfig: Value = serde_json::from_slice(&kubeconfig).unwrap();
        kubeconfig["clusters"][0]["cluster"]["server"] = proxy.url().into();
        let cluster = adjust(connect(kubeconfig));
        let config_maps = Resource::namespaced("v1", "ConfigMap", "configmaps");
        let cache = Cache::new(config_maps).namespaces(&[namespace.into()]);
        Self { _running: fill(&cache, &cluster), cache, cluster, proxy }
    }

    #[track_caller]
    fn wait_for(&self, names: &[&str]) {
        let cached = || Vec::from_iter(self.cache.names().iter().map(Name::name).map(String::from));
        eventually_eq("the cache holds these", names, cached);
    }
}

fn revision(object: &Value) -> u64 {
    object.text("/metadata/resourceVersion").parse().unwrap()
}

#[test]
fn a_restore_is_noticed_even_once_its_revision_has_overtaken_and_a_dropped_connection_is_none() {
    let plane = Plane::start();
    let [busy, quiet, elsewhere] = ["busy", "quiet", "elsewhere"].map(|it| plane.namespace(it));
    let make = |namespace: &str, name: &str| plane.create(&Kind::CONFIG_MAP.named(namespace, name));
    let counter = make(&elsewhere, "counter");
    let advance_to = |goal: u64| {
        let bump = || plane.merge(&counter, json!({"data": {"n": harness::unique("n")}}));
        while revision(&bump()) < goal {}
    };
    let (kept, idle) = (make(&busy, "kept"), make(&quiet, "idle"));
    let backup = plane.back_up();
    advance_to(revision(&idle) + 100);

    let [behind, overtaken, refused] = [(); 3].map(|()| Reader::start(&plane, &busy, |it| it));
    let guest = Reader::start(&plane, &quiet, Cluster::of_tenant);
    // The newest object changes while the watch is down, which takes the most reads to rule out.
    let (dropped, down) = (Instant::now(), behind.proxy.hold(|_| true));
    behind.proxy.sever();
    plane.merge(&kept, json!({"data": {"day": "two"}}));
    let lost = make(&busy, "lost");
    drop(down);
    [&behind, &overtaken, &refused].iter().for_each(|reader| reader.wait_for(&["kept", "lost"]));
    let calls = behind.proxy.calls_since(dropped);
    assert!(calls.iter().all(|call| call.verb != "list"), "{calls:?}");
    assert_eq!(behind.cluster.rollbacks(), 0);

    let [first, second] = [&behind, &overtaken].map(|reader| reader.proxy.hold(|_| true));
    let third = guest.proxy.rule(Fate::Cut, |_| true);
    let fourth = refused.proxy.rule(Fate::Refuse(500), |_| true);
    plane.restore(&backup);
    plane.delete(&idle);
    assert!(revision(&make(&busy, "new")) < revision(&lost) - 20);
    drop((first, fourth));
    behind.wait_for(&["kept", "new"]);

    advance_to(revision(&lost) + 20);
    drop((second, third));
    overtaken.wait_for(&["kept", "new"]);
    guest.wait_for(&[]);
    eventually("each has counted it once", || {
        [&behind, &overtaken, &refused].iter().all(|reader| reader.cluster.rollbacks() == 1)
    });
}
