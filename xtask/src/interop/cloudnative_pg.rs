//! `impact` against CloudNativePG's operator. No PostgreSQL runs, so the trial adds the finalizers
//! that an instance would.

use anyhow::Result;
use harness::managers::{CLOUDNATIVE_PG, Manager};
use harness::predictions::{Round, record};
use harness::workloads::{self, with_finalizers};
use harness::{Kind, Object, Plane, Propagation, Value, eventually, json};

use crate::narrate::act;

const API: &str = "postgresql.cnpg.io/v1";
const POLICIES: [Propagation; 3] =
    [Propagation::Background, Propagation::Foreground, Propagation::Orphan];
const SITUATIONS: u64 = 18;

pub fn trial() -> Result<()> {
    let plane = Plane::builder().no_audit().start();
    let _operator = Manager::start(&plane, &CLOUDNATIVE_PG);
    plane.start_manager(&[workloads::DELETING_CONTROLLERS]);
    act(format!("Deploying {SITUATIONS} Clusters"));
    let targets = Vec::from_iter((0..SITUATIONS).map(|seed| deploy(&plane, seed)));
    for seed in 0..SITUATIONS {
        eventually("the Cluster has begun to make its database", || {
            let namespace = format!("pg-{seed}");
            [Kind("batch/v1", "Job"), workloads::POD]
                .iter()
                .any(|it| !plane.list(*it, &namespace).is_empty())
        });
    }

    act("Asking, and deleting");
    let mut round = Round::begin(&plane, "pg");
    for (seed, target) in (0..).zip(&targets) {
        round.ask(seed, target, POLICIES[seed as usize % 3]);
    }
    let runs = round.settle(|| true);
    record("cloudnative-pg", &runs);
    super::conclude(&runs)
}

/// Creates a Cluster with what belongs to it, and gives the object to delete.
fn deploy(plane: &Plane, seed: u64) -> Value {
    let home = &format!("pg-{seed}");
    let namespace = plane.create(&Kind::NAMESPACE.named("", home));
    let storage = json!({"size": "1Gi"});
    let spec = json!({"instances": 1, "storage": storage, "walStorage": seed.is_multiple_of(2).then_some(&storage)});
    let cluster = plane.create(&Kind(API, "Cluster").named(home, "db").with(json!({"spec": spec})));
    let declare = |kind: &str, finalizer: &str, spec: Value| {
        let object = Kind(API, kind).named(home, "shop").with(json!({"spec": spec}));
        let object = object.with(json!({"spec": {"cluster": {"name": "db"}, "name": "shop"}}));
        plane.create(&with_finalizers(object, &[finalizer]))
    };
    let policy = if seed.is_multiple_of(2) { "delete" } else { "retain" };
    declare(
        "Database",
        "cnpg.io/deleteDatabase",
        json!({"owner": "app", "databaseReclaimPolicy": policy}),
    );
    let target = json!({"allTables": true});
    declare(
        "Publication",
        "cnpg.io/deletePublication",
        json!({"dbname": "shop", "target": target}),
    );
    match seed / 6 {
        0 => cluster,
        1 => namespace,
        _ => Kind::SECRET.named(home, "db-app"),
    }
}
