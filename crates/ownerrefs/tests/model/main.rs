//! Tests of the ownership model that need no control plane.
//!
//! Each YAML file under `cases` is a whole cluster and some commands; [`case::Case`] has the format.
//! The cluster is written out as a support bundle, the commands read it with `--from`, and their
//! output must equal the `.out` file beside the case. `KINSHIP_REWRITE=1` writes those files.

mod bundle;
mod case;
mod cluster;
mod coverage;
mod liens;
mod types;

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use anyhow::{Context, Result, ensure};
use case::Case;
use clap::Args;
use cluster::Cluster;
use common::{
    About,
    cli::{self, Global},
};
use libtest_mimic::{Arguments, Trial};
use ownerrefs::PLUGIN;
use similar::TextDiff;

fn main() -> Result<ExitCode> {
    // The cases run this binary again, under the name of the plugin.
    if std::env::args().next().is_some_and(|name| name == PLUGIN) {
        return Ok(plugin());
    }
    let trial = |name: String, test: Box<dyn FnOnce() -> Result<()> + Send>| {
        Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
    };
    let mut trials = Vec::new();
    for path in files("yaml")? {
        let name = path.strip_prefix(folder().join("cases"))?.with_extension("");
        let name = name.to_string_lossy().replace('/', "::");
        if name.starts_with("operators::") {
            let path = path.clone();
            trials.push(trial(format!("liens::{name}"), Box::new(move || liens::check(&path))));
        }
        trials.push(trial(name, Box::new(move || compare(&path))));
    }
    // This reads the snapshots, so it cannot run while they are being written.
    trials.push(trial("coverage".into(), Box::new(coverage::check)).with_ignored_flag(rewrites()));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn plugin() -> ExitCode {
    const OURS: About = common::about! { max_deletes: 0, concurrency: 1, uninstall: false };
    let command = Global::augment_args(clap::Command::new(PLUGIN));
    let command = command.subcommands(ownerrefs::ALL.map(|it| it.command()));
    cli::launch(command, async |global, name, matches| {
        let chosen = ownerrefs::ALL.into_iter().find(|it| it.name == name);
        let chosen = chosen.expect("clap accepts no other command");
        chosen.run(&About { name: PLUGIN, ..OURS }, global, matches).await
    })
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/model")
}

/// The files with this extension in the folders of `cases`.
fn files(extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for subject in fs::read_dir(folder().join("cases"))? {
        for file in fs::read_dir(subject?.path())? {
            paths.push(file?.path());
        }
    }
    paths.retain(|path| path.extension().is_some_and(|it| it == extension));
    paths.sort();
    Ok(paths)
}

fn rewrites() -> bool {
    std::env::var_os("KINSHIP_REWRITE").is_some_and(|value| !value.is_empty())
}

fn compare(path: &Path) -> Result<()> {
    let (actual, snapshot) = (transcript(&Case::read(path)?)?, path.with_extension("out"));
    if rewrites() {
        return Ok(fs::write(snapshot, actual)?);
    }
    let expected = fs::read_to_string(&snapshot).unwrap_or_default();
    ensure!(
        actual == expected,
        "the output differs from {}; if it is right, KINSHIP_REWRITE=1 accepts it\n{}",
        snapshot.display(),
        TextDiff::from_lines(&expected, &actual).unified_diff()
    );
    Ok(())
}

/// Each command of the case, with what it printed on both streams and its exit status.
fn transcript(case: &Case) -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let (cluster, output) = (Cluster::new(case)?, scratch.path().join("output"));
    bundle::write(case, &cluster, &scratch.path().join("bundle"))?;
    for (name, target) in &case.targets {
        bundle::write(target, &Cluster::new(target)?, &scratch.path().join(name))?;
    }
    fs::write(scratch.path().join("crds.json"), cluster.new_crds.to_string())?;

    let mut parts = Vec::new();
    for line in &case.run {
        let file = File::create(&output)?;
        let status = Command::new(std::env::current_exe()?)
            .arg0(PLUGIN)
            .args(line.split_whitespace())
            .arg("--from=bundle")
            .current_dir(&scratch)
            .env_clear()
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .status()?;
        let printed = fs::read_to_string(&output)?;
        // Status 2 is a mistake in the case's command, and 101 is a panic.
        let code = status.code().filter(|code| [0, 1, 3].contains(code));
        let code = code.with_context(|| format!("`{line}` ended with {status}:\n{printed}"))?;
        parts.push(format!("$ kubectl ownerrefs {line}\n{printed}[exit {code}]\n"));
    }
    Ok(parts.join("\n"))
}
