//! `cargo xtask lint`: the checks that need more tools than Rust and a control plane.

mod alerts;

use anyhow::{Result, ensure};
use harness::assets::tool;
use harness::{Binary, Chart, process::Scratch};

use crate::workspace::shell;

/// Runs the checks, and stops at the first that fails.
pub fn run() -> Result<()> {
    let shell = shell()?;
    let shellcheck = tool("shellcheck", "shellcheck=0.11.0")?;
    shell.cmd(&shellcheck).arg(".ci/run").run()?;
    shell.cmd(tool("actionlint", "actionlint=1.7.12")?).arg("-shellcheck").arg(shellcheck).run()?;
    deny(&["licenses", "sources", "bans"])?;
    // With Cargo's variables, it takes its first argument for its own name.
    let machete = shell.cmd(tool("cargo-machete", "cargo-machete=0.9.1")?).env_remove("CARGO");
    machete.args(["crates", "tests", "xtask"]).run()?;

    let (helm4, home) = (tool("helm", "kubernetes-helm=4.2.0")?, Scratch::default());
    for chart in Chart::all() {
        let controller = chart.controller.clone();
        let folder = chart.folder().display().to_string();
        Binary::at(&helm4).home(home.path()).exec(&["lint", "--strict", &folder]).expect(0);
        for chart in [chart.clone(), chart.with_everything()] {
            let rendered = chart.render_with(helm4.clone()).map_err(anyhow::Error::msg)?;
            ensure!(
                rendered == chart.render(),
                "Helm 3 and Helm 4 render {controller} differently"
            );
            alerts::check(&chart, &rendered)?;
        }
        eprintln!("{controller}: Helm 3 and 4 agree, and promtool accepts the alerts and queries");
    }
    Ok(())
}

/// Runs these checks of `cargo deny`.
pub fn deny(checks: &[&str]) -> Result<()> {
    let (shell, deny) = (shell()?, tool("cargo-deny", "cargo-deny=0.19.0")?);
    Ok(shell.cmd(deny).args(["--workspace", "--locked", "check"]).args(checks).run()?)
}
