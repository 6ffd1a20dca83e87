//! For the benchmark: makes a graph in memory, predicts the delete of its root, and prints the
//! seconds of CPU that the predicting took.
//!
//! ```text
//! simulate chain|fan|dense OBJECTS background|foreground
//! ```

use std::{error::Error, sync::Arc, time::Duration};

use api_types::{Meta, OwnerRef, Propagation, Query, Resource};
use ownership::{
    ClusterState,
    catalog::Catalog,
    graph::Graph,
    impact::{Outcome, Trigger, predict},
};
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

/// Far too small for anything that recurses along a chain.
const STACK: usize = 128 * 1024;
/// In the dense graph each object has this many owners, from among the objects just before it.
const OWNERS: usize = 8;
const AMONG: usize = 1000;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [shape, size, policy] = &arguments[..] else {
        return Err("give a shape, a number of objects and a policy".into());
    };
    let policy = match &**policy {
        "background" => Propagation::Background,
        "foreground" => Propagation::Foreground,
        _ => return Err(format!("{policy:?} is no policy").into()),
    };
    let cluster = cluster(shape, size.parse()?)?;
    let play = move || {
        let start = cpu()?;
        let impact = predict(&cluster, Trigger::Delete(&[0], policy));
        let time = cpu()? - start;
        assert_eq!(impact.count(Outcome::Deleted), cluster.graph.len());
        Result::Ok(time)
    };
    let played = std::thread::Builder::new().stack_size(STACK).spawn(play)?.join();
    println!("{}", played.map_err(|_| "the simulator has panicked")??.as_secs_f64());
    Ok(())
}

fn cpu() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}

fn cluster(shape: &str, size: usize) -> Result<ClusterState> {
    let resource = Resource::namespaced("v1", "ConfigMap", "configmaps");
    let object = |number: usize| Meta {
        namespace: "bench".into(),
        name: format!("object-{number:07}"),
        uid: format!("{:032x}", fastrand::Rng::with_seed(number as u64).u128(..)),
        ..Meta::default()
    };
    let reference = |number| OwnerRef {
        block_owner_deletion: Some(true),
        ..OwnerRef::to(&resource, &object(number))
    };
    let (mut graph, mut rng) = (Graph::default(), fastrand::Rng::with_seed(1));
    graph.add(&resource, &object(0));
    for number in 1..size {
        let mut owners = match shape {
            "chain" => vec![number - 1],
            "fan" => vec![0],
            "dense" => {
                (0..OWNERS).map(|_| rng.usize(number.saturating_sub(AMONG)..number)).collect()
            }
            _ => return Err(format!("{shape:?} is no shape").into()),
        };
        owners.sort_unstable();
        owners.dedup();
        let owner_references = owners.into_iter().map(reference).collect();
        graph.add(&resource, &Meta { owner_references, ..object(number) });
    }
    graph.cover(&Query::all(&resource, ""));
    let groups = json!([{"versions": [{"version": "v1", "resources": [{
        "resource": "configmaps", "responseKind": {"kind": "ConfigMap"}, "scope": "Namespaced",
        "verbs": ["list", "watch", "delete"],
    }]}]}]);
    let catalog = Catalog::new(serde_json::from_value(groups)?, &[]);
    Ok(ClusterState::new(Arc::new(catalog), graph.indexed()))
}
