//! `--from` on a List of a million objects, beside `jq empty`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use harness::migrator::{PLUGIN, child};
use harness::process::Scratch;
use harness::{Binary, Kind, Object, Value, json};

use super::runs::{Cost, RUNS};
use super::{Options, Report};

const OBJECTS: usize = 1_000_000;
const PER_OWNER: usize = 100;
const PER_NAMESPACE: usize = 10_000;

pub fn uid(rng: &mut Rng) -> String {
    [8, 4, 4, 4, 12].map(|length| String::from_iter((0..length).map(|_| rng.digit(16)))).join("-")
}

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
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
