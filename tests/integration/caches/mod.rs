//! The shared caches, run inside the test's own process beside a real API server.

mod restores;
mod schemas;

use std::time::Duration;

use api_client::{Cache, Cluster, Need, Sources, Task};
use harness::{Value, runtime};

fn connect(kubeconfig: Value) -> Cluster {
    let kubeconfig: kube::config::Kubeconfig = serde_json::from_value(kubeconfig).unwrap();
    let _runtime = runtime().enter();
    Cluster::new(kubeconfig.try_into().unwrap(), "test", Duration::from_secs(30)).unwrap()
}

/// Fills the cache until the tasks are dropped, and waits until it has been listed or has failed.
fn fill<T: api_types::Object>(cache: &Cache<T>, cluster: &Cluster) -> (Sources, Vec<Task>) {
    runtime().block_on(async {
        let sources = Sources::default();
        let tasks = cache.start(cluster, &sources, Need::Required, |_| ());
        sources.settled().await;
        (sources, tasks)
    })
}
