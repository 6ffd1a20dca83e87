//! The commands on the realistic cluster in a control plane, beside the peers, with their requests.

use std::cell::Cell;

use harness::{Kind, Metrics, Plane, Value};

use super::{Cluster, platform};
use crate::bench::families::{self, peer};
use crate::bench::questions::{AUDITOR, PEER, ask};
use crate::bench::runs::{RUNS, beside, in_turn};
use crate::bench::{Options, Report};

/// Each object takes a request to create, so there are fewer than in the dumps.
const OBJECTS: usize = 20_000;
const IN_MANIFEST: usize = 2500;

pub fn measure(options: &Options, report: &mut Report) {
    let (plane, mut count) = (families::plane(), 0);
    let floor = || ask(&plane, &["check"], "0 errors");
    in_turn(RUNS, &[&floor])[0].report("check of the cluster while it is empty", report);
    plane.create_all(platform::crds()).iter().for_each(|crd| plane.wait_served(crd));
    for part in Cluster::of(options.size(OBJECTS)).parts() {
        for name in &part.names {
            (part.make)(name, &mut |objects| {
                count += objects.len();
                plane.create_all(objects)
            });
        }
    }
    report.figure("Objects", count as f64, "");
    beside_peers(&plane, report);
    for (line, answer) in [
        ("impact ns/flux-0", "destroys 3 volumes"),
        ("impact kustomization/root -n flux-system", "volumes"),
        ("impact applications --all -n argocd", "volumes"),
        ("impact cluster/edge-0 -n fleet", "12 servers"),
    ] {
        requests_of(&plane, line, answer, report);
    }
    manifest(&plane, options.size(IN_MANIFEST), report);
}

fn beside_peers(plane: &Plane, report: &mut Report) {
    let near = ["deployment", "app-0", "-n", "flux-0"];
    for (command, arguments, answer, other) in [
        ("check", &[][..], "0 errors", AUDITOR),
        ("impact", &near, "8 objects", PEER),
        ("tree", &near, "Pod/app-0-1-4", PEER),
    ] {
        let line = [&[command], arguments].concat();
        let theirs = peer(plane, other).map(|peer| move || peer.exec(arguments).expect(0));
        let (ours, theirs) = beside(&|| ask(plane, &line, answer), theirs);
        ours.report(&line.join(" "), report);
        let Some(theirs) = theirs.map(|it| it.report(other, report)) else { continue };
        report.figure("Our CPU, as a share of that", ours.cpu / theirs.cpu, "");
        report.figure("Our peak memory, as a share of that", ours.peak / theirs.peak, "");
    }
}

/// Reports a command's cost, and gives the number of its requests.
fn requests_of(plane: &Plane, line: &str, answer: &str, report: &mut Report) -> f64 {
    let (words, sent) = (Vec::from_iter(line.split(' ')), Cell::new(f64::MAX));
    let counted = || {
        let (before, output) = (reads(plane), ask(plane, &words, answer));
        // The API server sends a few reads of its own now and then.
        sent.set(sent.get().min(reads(plane) - before));
        output
    };
    in_turn(RUNS, &[&counted])[0].report(line, report);
    report.figure(&format!("{line}: requests"), sent.get(), "");
    sent.get()
}

/// How many reads the API server has answered so far.
fn reads(plane: &Plane) -> f64 {
    let text = plane.tool("kubectl").exec(&["get", "--raw", "/metrics"]).expect(0).stdout;
    let metrics = Metrics(text);
    let count = |verb| metrics.get("apiserver_request_total", &[("verb", verb)]);
    ["GET", "LIST"].into_iter().filter_map(count).sum()
}

fn manifest(plane: &Plane, size: usize, report: &mut Report) {
    plane.create(&Kind::NAMESPACE.named("", "many"));
    let objects =
        Vec::from_iter((0..size).map(|n| Kind::CONFIG_MAP.named("many", &format!("c{n}"))));
    let file = plane.folder().join("manifest.json");
    std::fs::write(&file, Value::from(objects.clone()).to_string()).expect("it can be written");
    let answer = format!("{} objects", plane.create_all(objects).len());
    let all = requests_of(plane, "impact cm --all -n many", &answer, report);
    let named = requests_of(plane, &format!("impact -f {}", file.display()), &answer, report);
    report.at_most("Those requests, as a multiple of --all's", named / all, "", 1.1);
}
