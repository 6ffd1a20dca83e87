//! The commands on dumps of the realistic cluster, and on files that are made to be costly.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};
use harness::migrator::PLUGIN;
use harness::process::Scratch;
use harness::{Binary, Object, Output, json};

use super::{Cluster, files, platform};
use crate::bench::dumps::uid;
use crate::bench::runs::{Cost, RUNS, beside, in_turn};
use crate::bench::{Options, Report};

const OBJECTS: usize = 100_000;
const DEAD_WEBHOOKS: usize = 30;
/// In the dense graph each object has this many owners, from among the objects just before it.
const OWNERS: usize = 8;
const AMONG: usize = 1000;
/// Counts a file's events in C, and makes no Python object of them.
const LIBYAML: &str = "import sys, yaml; yaml.CLoader(open(sys.argv[1], 'rb')).raw_parse()";

const IMPACT_OF_CRD: Question = ("impact crd/databases.db.example.com", "volumes");

/// A command line, and a part of its answer.
type Question = (&'static str, &'static str);

const QUESTIONS: [Question; 9] = [
    ("impact ns/flux-0", "destroys 3 volumes"),
    ("tree ns/flux-0", "Pod/app-2-1-4"),
    IMPACT_OF_CRD,
    ("impact ns/flux-0 --protect secrets", "--protect"),
    ("impact kustomization/root -n flux-system", "volumes"),
    ("impact applications --all -n argocd", "volumes"),
    ("impact clusters --all -n fleet", "servers"),
    ("impact ns/operators", "webhook"),
    ("impact deploy --all -A", "Deleted:"),
];

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let scratch = Scratch::default();
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder)?;
    let cluster = Cluster::of(options.size(OBJECTS));
    let json = folder.join("cluster.json");
    report.figure("Objects", files::json(cluster, &json)? as f64, "");
    report.figure("Their JSON", mib(&json)?, "MiB");
    let check = cost(("check", "0 errors"), &[&json]).report("check", report);
    for question in QUESTIONS {
        beside_check(question, &json, check, report);
    }
    yaml(cluster, folder, report)?;
    many_namespaces(cluster, folder, check, report)?;
    foreground(&json, folder, report)?;
    dense(options.size(OBJECTS), folder, report)?;
    too_many_values(folder, report)
}

fn mib(file: &Path) -> Result<f64> {
    Ok(file.metadata()?.len() as f64 / f64::from(1 << 20))
}

fn ask((line, answer): Question, files: &[&Path]) -> Output {
    let files = Vec::from_iter(files.iter().map(|it| format!("--from={}", it.display())));
    let words = line.split(' ').chain(["--whole-lists"]).chain(files.iter().map(String::as_str));
    let output = Binary::new(PLUGIN).exec(&Vec::from_iter(words));
    let Output { stdout, stderr, .. } = &output;
    let start: String = stdout.chars().take(4000).collect();
    assert!(stdout.contains(answer) || stderr.contains(answer), "{line} gave:\n{start}\n{stderr}");
    output
}

fn cost(question: Question, files: &[&Path]) -> Cost {
    in_turn(RUNS, &[&|| ask(question, files)])[0]
}

fn beside_check(question: Question, file: &Path, check: Cost, report: &mut Report) -> Cost {
    let cost = cost(question, &[file]).report(question.0, report);
    report.at_most("That CPU, as a multiple of check's", cost.cpu / check.cpu, "", 3.0);
    cost
}

fn yaml(cluster: Cluster, folder: &Path, report: &mut Report) -> Result<()> {
    let (list, archive) = (folder.join("cluster.yaml"), folder.join("cluster.tar.gz"));
    files::yaml(cluster, &list)?;
    files::archive(cluster, &archive)?;
    report.figure("Their YAML", mib(&list)?, "MiB");
    cost(("check", "0 errors"), &[&archive]).report("check of a .tar.gz of YAML files", report);

    let (path, python) = (list.display().to_string(), harness::assets::on_path("python3"));
    let has_libyaml = |it: &Binary| it.exec(&["-c", "from yaml import CLoader"]).code == 0;
    let python = python.map(Binary::at).filter(has_libyaml);
    let theirs = python.map(|it| move || it.exec(&["-c", LIBYAML, &path]).expect(0));
    let (ours, theirs) = beside(&|| ask(("check", "0 errors"), &[&list]), theirs);
    ours.report("check of the YAML", report);
    match theirs.map(|it| it.report("libyaml's pass over it", report)) {
        Some(theirs) => {
            report.at_most("check's CPU, as a multiple", ours.cpu / theirs.cpu, "", 2.0)
        }
        None => eprintln!("  NOT MEASURED: there is no python3 with PyYAML and libyaml"),
    }
    progress(&list, report);
    Ok(())
}

/// How long a terminal stays empty. `script`, of util-linux, makes the terminal.
fn progress(file: &Path, report: &mut Report) {
    let Some(script) = harness::assets::on_path("script") else {
        return eprintln!("  NOT MEASURED: script is not on PATH");
    };
    let plugin = PathBuf::from(Binary::new(PLUGIN).command().get_program());
    let script = Binary::at(script).env("TERM", "xterm").env("PLUGIN", plugin).env("DUMP", file);
    let line = r#"stty cols 80 rows 24; "$PLUGIN" check --from "$DUMP" >/dev/null"#;
    let (start, process) = (Instant::now(), script.spawn(&["-qec", line, "/dev/null"]));
    while !process.stdout().contains("reading files") && process.exited().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let silence = start.elapsed().as_secs_f64();
    process.wait();
    report.at_most("A terminal shows progress after", silence, "s", 1.0);
}

/// Each tenant has objects with a finalizer, in clusters of two sizes.
fn many_namespaces(large: Cluster, folder: &Path, check: Cost, report: &mut Report) -> Result<()> {
    let small = Cluster { tenants: (large.tenants / 5).max(2), ..large };
    let why = ("why -A", "db.example.com/backup");
    for (question, is_stuck, stem) in [(IMPACT_OF_CRD, false, "cluster"), (why, true, "stuck")] {
        let paths = ["-fifth.json", ".json"].map(|end| folder.join(format!("{stem}{end}")));
        files::json(Cluster { is_stuck, ..small }, &paths[0])?;
        files::json(Cluster { is_stuck, ..large }, &paths[1])?;
        let [small, large] = paths.each_ref().map(|path| move || ask(question, &[path]));
        let [small, large] = in_turn(RUNS, &[&small, &large])[..] else { unreachable!() };
        if is_stuck {
            large.report("why -A, with every Database stuck", report);
            report.at_most("That CPU, as a multiple of check's", large.cpu / check.cpu, "", 3.0);
        }
        let what = format!("{}: CPU for five times the namespaces", question.0);
        report.at_most(&what, large.cpu / small.cpu, "times", 6.0);
    }
    Ok(())
}

/// Deletes of much of the cluster, with each policy, and beside webhooks that match nothing.
fn foreground(json: &Path, folder: &Path, report: &mut Report) -> Result<()> {
    let (dead, webhooks) = (folder.join("dead.json"), platform::dead_webhooks(DEAD_WEBHOOKS));
    std::fs::write(&dead, webhooks.with(json!({"metadata": {"uid": "dead"}})).to_string())?;
    // Such a delete is played in many orders, which evens its time out.
    let once = |line, files: &[&Path]| Cost::of(&[ask((line, "Deleted:"), files)]);
    for (background, foreground) in [
        ("impact deploy --all -A", "impact deploy --all -A --cascade=foreground"),
        ("impact ns --all", "impact ns --all --cascade=foreground"),
    ] {
        let floor = once(background, &[json]).report(background, report);
        for (files, name) in [(&[json][..], ""), (&[json, &dead], ", beside dead webhooks")] {
            let name = format!("{foreground}{name}");
            let cost = once(foreground, files).report(&name, report);
            report.at_most("That CPU, as a multiple of background", cost.cpu / floor.cpu, "", 5.0);
        }
    }
    Ok(())
}

/// ConfigMaps that each have several owners, all below the first.
fn dense(size: usize, folder: &Path, report: &mut Report) -> Result<()> {
    let (path, mut rng) = (folder.join("dense.json"), Rng::with_seed(1));
    let uids = Vec::from_iter((0..size).map(|_| uid(&mut rng)));
    let mut file = BufWriter::new(File::create(&path)?);
    let kind = r#""apiVersion":"v1","kind":"ConfigMap""#;
    let identity = |number: usize| format!(r#""name":"n{number}","uid":"{}""#, uids[number]);
    for number in 0..size {
        let draws = 0..OWNERS.min(number);
        let owners =
            BTreeSet::from_iter(draws.map(|_| rng.usize(number.saturating_sub(AMONG)..number)));
        let reference = |it| format!(r#"{{{kind},{},"blockOwnerDeletion":true}}"#, identity(it));
        let references = Vec::from_iter(owners.into_iter().map(reference)).join(",");
        let rest = format!(r#""namespace":"dense","ownerReferences":[{references}]"#);
        writeln!(file, r#"{{{kind},"metadata":{{{},{rest}}}}}"#, identity(number))?;
    }
    file.flush()?;
    let check = cost(("check", "0 errors"), &[&path]).report("A dense graph: check", report);
    beside_check(("impact cm/n0", "Deleted:"), &path, check, report);
    beside_check(("impact cm/n0 --cascade=foreground", "Deleted:"), &path, check, report);
    beside_check(("tree cm/n0", "ConfigMap/n1"), &path, check, report);
    Ok(())
}

/// A small gzip file of one YAML document that has more values than the reader takes.
fn too_many_values(folder: &Path, report: &mut Report) -> Result<()> {
    let path = folder.join("too-many-values.yaml.gz");
    let mut file = GzEncoder::new(File::create(&path)?, Compression::default());
    write!(file, "apiVersion: v1\nkind: ConfigMap\nx: [{}]", "{a: 1},".repeat(4_000_000))?;
    file.finish()?;
    let Cost { cpu, peak, .. } = cost(("check", "past the limit"), &[&path]);
    report.at_most("Refusing YAML past the limit on values: CPU", cpu, "s", 1.0);
    report.at_most("Refusing it: peak memory", peak, "MiB", 200.0);
    Ok(())
}
