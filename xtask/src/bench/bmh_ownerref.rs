//! 5,000 consumed hosts in one namespace: memory, and what one event costs.

use std::time::Instant;

use anyhow::Result;
use harness::metal3::{self, CONTROLLER};
use harness::{Object, Plane, Value, Verb, json};

use super::{Options, Report, percentile, reach, written};

const HOSTS: usize = 5000;
const MEMORY_MIB: f64 = 25.0;
const PER_CLUSTER: usize = 50;
const EVENTS: usize = 100;

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let size = options.size(HOSTS).next_multiple_of(PER_CLUSTER);
    let goal = options.memory(MEMORY_MIB);
    let plane = Plane::start();
    metal3::install(&plane);
    let namespace = plane.namespace("bench");
    let others = (1..size / PER_CLUSTER).map(rack);
    plane.replicate(&first_rack(&plane, &namespace), &rack(0), others);
    report.figure("Hosts, each with a machine", size as f64, "");
    let release = plane.release(CONTROLLER).install();

    let start = Instant::now();
    let controller = release.run(&["--qps=0"]);
    written(&controller, "Link", size);
    report.figure("Link them all, with --qps=0", start.elapsed().as_secs_f64(), "s");
    report.cpu("Link them all", controller.usage().cpu);
    report.at_most("Peak memory for that", controller.usage().peak_mib, "MiB", goal);
    controller.terminate();

    let (start, mut logged) = (Instant::now(), plane.audit_end());
    let mut requests = || plane.requests_since(&release.user(), &mut logged);
    let controller = release.run(&[]);
    reach(&controller, "kinship_reconciles_total", &[], size);
    report.figure("Restart, and check them all", start.elapsed().as_secs_f64(), "s");
    report.cpu("Restart, and check them all", controller.usage().cpu);
    let writes = requests().iter().filter(|request| request.is_write()).count();
    report.at_most("Writes for that", writes as f64, "", 0.0);

    let machines = plane.watch(metal3::METAL3_MACHINE, &namespace);
    let latencies: Vec<_> = (0..size.min(EVENTS))
        .map(|index| {
            let (name, start) = (name(index), Instant::now());
            let host = metal3::HOST.named(&namespace, &name);
            plane.merge(&host, json!({"spec": {"consumerRef": null}}));
            machines.wait("it is let go", |change| change.object.name() == name).seen - start
        })
        .collect();
    for percent in [50, 99] {
        let what = format!("From a host's release to its machine's, p{percent}");
        report.figure(&what, percentile(&latencies, percent).as_secs_f64() * 1000.0, "ms");
    }
    let sent = requests();
    report.figure("Requests for each release", sent.len() as f64 / latencies.len() as f64, "");
    let lists = sent.iter().filter(|request| metal3::lists_all_hosts(request)).count();
    report.at_most("Lists of all hosts for them", lists as f64, "", 0.0);
    report.at_most("Peak memory since the restart", controller.usage().peak_mib, "MiB", goal);
    Ok(())
}

fn rack(number: usize) -> String {
    format!("rack-{number:05}")
}

fn name(index: usize) -> String {
    format!("{}-server-{:05}", rack(index / PER_CLUSTER), index % PER_CLUSTER)
}

/// One Cluster, with the labels and the inventory that machines and hosts have in production.
fn first_rack(plane: &Plane, namespace: &str) -> Vec<Value> {
    let cluster = rack(0);
    let labels = json!({"metadata": {"labels": {
        "cluster.x-k8s.io/deployment-name": format!("{cluster}-workers"),
        "cluster.x-k8s.io/set-name": format!("{cluster}-workers-7d9f8"),
        "machine-template-hash": "1234567890-7d9f8",
    }, "finalizers": [metal3::CAPM3_FINALIZER]}});
    let machine = |i| metal3::metal3_machine(namespace, &cluster, &name(i)).with(labels.clone());
    let machines = plane.create_all((0..PER_CLUSTER).map(machine));
    let hosts = Vec::from_iter(machines.iter().map(metal3::host));
    plane.create_all(hosts.clone());
    let inspected = |host: Value| (Verb::Status(host["status"].clone().with(hardware())), host);
    let hosts = plane.bulk(16, hosts.into_iter().map(inspected));
    [vec![plane.create(&metal3::cluster(namespace, &cluster))], machines, hosts].concat()
}

fn hardware() -> Value {
    let nic = |n| json!({"name": format!("eno{n}"), "mac": format!("02:00:00:00:00:0{n}"), "model": "0x8086 0x1572", "speedGbps": 25});
    let disk = |n| json!({"name": format!("/dev/nvme{n}n1"), "type": "NVME", "sizeBytes": 1_920_383_410_176_u64, "serialNumber": format!("S4X{n:012}")});
    let flags: Vec<_> = (0..120).map(|n| format!("flag_{n}")).collect();
    json!({"hardware": {
        "cpu": {"arch": "x86_64", "count": 64, "flags": flags},
        "nics": (0..4).map(nic).collect::<Vec<_>>(),
        "storage": (0..4).map(disk).collect::<Vec<_>>(),
        "ramMebibytes": 262_144,
    }})
}
