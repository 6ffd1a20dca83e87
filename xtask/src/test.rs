//! `cargo xtask test`: everything that CI checks in Rust and in the charts, the quickest first.

use anyhow::Result;

use crate::charts;
use crate::workspace::{cargo, shell};

/// Runs the checks, and stops at the first that fails.
pub fn run(full: bool) -> Result<()> {
    let shell = shell()?;
    if full {
        shell.set_var("KINSHIP_FAULTS", "full");
    }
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
    cargo(&shell).arg("test").args(everything).arg("--no-fail-fast").run()?;
    Ok(())
}
