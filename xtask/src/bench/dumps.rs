//! `--from`: on a List of a million objects beside `jq empty`, and on a realistic cluster beside
//! libyaml.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use harness::migrator::{PLUGIN, child};
use harness::process::Scratch;
use harness::{Binary, Kind, Object, Value, json};

use super::runs::{Cost, RUNS, in_turn};
use super::tenants::{self, DATABASE_CRD, OBJECTS_PER_TENANT, tenant};
use super::{Options, Report};

const OBJECTS: usize = 1_000_000;
const PER_OWNER: usize = 100;
const PER_NAMESPACE: usize = 10_000;
const REALISTIC_OBJECTS: usize = 100_000;
/// Counts a file's events in C, and makes no Python object of them.
const LIBYAML: &str = "import sys, yaml; yaml.CLoader(open(sys.argv[1], 'rb')).raw_parse()";

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    long_list(options, report)?;
    realistic(options.size(REALISTIC_OBJECTS).div_ceil(OBJECTS_PER_TENANT), report)
}

fn realistic(size: usize, report: &mut Report) -> Result<()> {
    let folder = Scratch::default();
    let [json, yaml] =
        ["all.json", "all.yaml"].map(|it| folder.path().join(it).display().to_string());
    report.figure("A realistic cluster: objects", write_tenants(size, &json, &yaml)? as f64, "");
    let ask = |file: &str, line: &str| {
        let output =
            Binary::new(PLUGIN).exec(&Vec::from_iter(line.split(' ').chain(["--from", file])));
        assert!(!output.stderr.contains("error: "), "{line} gave:\n{}", output.stderr);
        output
    };
    let [check, of_yaml] = in_turn(RUNS, &[&|| ask(&json, "check"), &|| ask(&yaml, "check")])[..]
    else {
        unreachable!()
    };
    check.report("check of its JSON", report);
    of_yaml.report("check of its YAML", report);
    let python = harness::assets::on_path("python3").map(Binary::at);
    match python.filter(|it| it.exec(&["-c", "from yaml import CLoader"]).stderr.is_empty()) {
        None => eprintln!("  NOT MEASURED: there is no python3 with PyYAML and libyaml"),
        Some(python) => {
            let floor = in_turn(RUNS, &[&|| python.exec(&["-c", LIBYAML, &yaml]).expect(0)])[0].cpu;
            report.at_most("That CPU, as a multiple of libyaml's", of_yaml.cpu / floor, "", 2.0);
        }
    }
    for line in [
        format!("impact ns/{}", tenant(0)),
        format!("impact {DATABASE_CRD}"),
        "impact kustomizations --all -A".into(),
        format!("tree ns/{}", tenant(0)),
        "why -A".into(),
    ] {
        let line = format!("{line} --whole-lists");
        let cost = in_turn(RUNS, &[&|| ask(&json, &line)])[0].report(&line, report);
        report.at_most("That CPU, as a multiple of check's", cost.cpu / check.cpu, "", 3.0);
    }
    Ok(())
}

/// Writes the cluster as one List in each syntax, and gives the number of its objects.
fn write_tenants(size: usize, json: &str, yaml: &str) -> Result<usize> {
    let (mut items, mut rng) = (Vec::new(), Rng::with_seed(1));
    let mut create = |objects: Vec<Value>| {
        let created = |object: Value| object.with(json!({"metadata": {"uid": uid(&mut rng)}}));
        let objects = Vec::from_iter(objects.into_iter().map(created));
        items.extend(objects.iter().map(Value::to_string));
        objects
    };
    create(tenants::crds());
    tenants::create(size, &mut create);
    let list = format!(r#"{{"apiVersion":"v1","items":[{}],"kind":"List"}}"#, items.join(",\n"));
    std::fs::write(json, list)?;
    let mut file = BufWriter::new(File::create(yaml)?);
    writeln!(file, "apiVersion: v1\nitems:")?;
    for item in &items {
        write!(file, "{}", serde_saphyr::to_string(&[serde_json::from_str::<Value>(item)?])?)?;
    }
    writeln!(file, "kind: List")?;
    Ok(file.flush().map(|()| items.len())?)
}

fn uid(rng: &mut Rng) -> String {
    [8, 4, 4, 4, 12].map(|length| String::from_iter((0..length).map(|_| rng.digit(16)))).join("-")
}

fn long_list(options: &Options, report: &mut Report) -> Result<()> {
    let (size, folder) = (options.size(OBJECTS), Scratch::default());
    let file = folder.path().join("dump.json");
    write(&file, size)?;
    report.figure("Objects", size as f64, "");
    report.figure("The file", file.metadata()?.len() as f64 / f64::from(1 << 20), "MiB");

    let (file, jq) = (file.display().to_string(), harness::assets::on_path("jq").map(Binary::at));
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let check = Binary::new(PLUGIN).exec(&["check", "--from", &file]).expect(0);
        assert!(
            check.stdout.contains(&format!("0 warnings in {size} objects")),
            "{}",
            check.stdout
        );
        ours.push(check);
        theirs.extend(jq.iter().map(|jq| jq.exec(&["empty", &file]).expect(0)));
    }
    let ours = Cost::of(&ours);
    report.at_most("check --from: peak memory", ours.peak, "MiB", options.memory(150.0));
    report.figure("check --from: wall time", ours.wall, "s");
    if theirs.is_empty() {
        eprintln!("  NOT MEASURED: jq is not on PATH");
    } else {
        let share = ours.wall / Cost::of(&theirs).report("jq empty", report).wall;
        report.at_most("check --from: wall time, as a share of that", share, "", 0.5);
    }
    Ok(())
}

fn write(path: &Path, size: usize) -> Result<()> {
    let (mut file, mut rng, mut owner) =
        (BufWriter::new(File::create(path)?), Rng::with_seed(1), Value::Null);
    write!(file, "{{\n    \"apiVersion\": \"v1\",\n    \"items\": [")?;
    for number in 0..size {
        let namespace = format!("bench-{}", number / PER_NAMESPACE);
        let name = format!("owner-{:06}", number / PER_OWNER);
        let object = match number % PER_OWNER {
            0 => Kind::CONFIG_MAP.named(&namespace, &name),
            place => child(&namespace, &format!("{name}-child-{place:03}"), &[owner.reference()]),
        };
        let object = object.with(json!({"data": {"key": "value"}, "metadata": {
            "uid": uid(&mut rng), "resourceVersion": number.to_string(),
            "creationTimestamp": "2025-01-01T00:00:00Z", "labels": {"app": "bench"},
        }}));
        let text = format!("\n{object:#}").replace("  ", "    ").replace('\n', "\n        ");
        write!(file, "{}{text}", if number == 0 { "" } else { "," })?;
        if number % PER_OWNER == 0 {
            owner = object;
        }
    }
    writeln!(file, "\n    ],\n    \"kind\": \"List\"\n}}")?;
    Ok(file.flush()?)
}
