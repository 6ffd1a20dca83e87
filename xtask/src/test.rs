//! `cargo xtask test`: everything that CI checks in Rust and in the charts, the quickest first.

use anyhow::Result;

use crate::workspace::{cargo, shell};
use crate::{charts, released};

/// Runs the checks, and stops at the first that fails.
pub fn run(full: bool) -> Result<()> {
    let shell = shell()?;
    cargo(&shell).args(["fmt", "--all", "--check"]).run()?;
    charts::run(true)?;
    let everything = ["--workspace", "--locked"];
    cargo(&shell)
        .arg("clippy")
        .args(everything)
        .args(["--all-targets", "--", "-Dwarnings"])
        .run()?;
    // The integration tests run the binaries, which Cargo does not know.
    cargo(&shell).arg("build").args(everything).run()?;
    harness::assets::find("kube-apiserver")?;
    let threads = shell.var("RUST_TEST_THREADS").unwrap_or_else(|_| threads().to_string());
    shell.set_var("RUST_TEST_THREADS", threads);
    cargo(&shell).arg("test").args(everything).arg("--no-fail-fast").run()?;
    if full {
        released::run()?;
        cargo(&shell).args(INTEGRATION).arg("--ignored").run()?;
        sweep()?;
        guarded_deletes()?;
        campaign()?;
    }
    Ok(())
}

/// How many tests run at once. An integration test waits for most of its time, so one test for each
/// core would leave the cores idle.
fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from) + 4
}

/// Cargo's arguments for the integration tests, up to the test binary's own.
const INTEGRATION: [&str; 5] = ["test", "--workspace", "--locked", "--test=integration", "--"];

/// Plays the whole fault campaign. It runs alone because it takes every core, and the tests on
/// random graphs expect a garbage collector that is not starved.
fn campaign() -> Result<()> {
    let shell = shell()?;
    Ok(cargo(&shell).args(INTEGRATION).arg("faults::one").env("KINSHIP_FAULTS", "full").run()?)
}

/// Sends every single delete of more random graphs beside delete-guard.
fn guarded_deletes() -> Result<()> {
    let shell = shell()?;
    let arguments = ["delete_guard::random", "--nocapture", "--test-threads=1"];
    Ok(cargo(&shell).args(INTEGRATION).args(arguments).env("KINSHIP_GUARDED", "24").run()?)
}

/// Holds the ownership model to the default and the oldest Kubernetes, or to the one in `KINSHIP_ASSETS`.
fn sweep() -> Result<()> {
    let shell = shell()?;
    let is_given = shell.var("KINSHIP_ASSETS").is_ok_and(|folder| !folder.is_empty());
    for minor in harness::assets::minors().take(if is_given { 1 } else { usize::MAX }) {
        let sweep = cargo(&shell).args(INTEGRATION).args([
            "ownership::",
            "--nocapture",
            "--test-threads=1",
        ]);
        let sweep = sweep.env("KINSHIP_GRAPHS", "2000").env("KINSHIP_DELETES", "500");
        sweep.env("KINSHIP_KUBERNETES", minor).run()?;
    }
    Ok(())
}
