//! The checkout: its controllers, and Cargo.

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell};

/// A shell at the root of the checkout.
pub fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(harness::root());
    Ok(shell)
}

/// Cargo, without the variables that `cargo run` gave this program. Some build scripts watch
/// those, and would be run again at every change between `cargo xtask` and plain `cargo`.
pub fn cargo(shell: &Shell) -> Cmd<'_> {
    let ours =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(ours);
    names.fold(shell.cmd("cargo"), Cmd::env_remove)
}

/// Builds these programs for debugging. Selecting the whole workspace gives each dependency the
/// features that it had for this program, so that none is compiled again.
pub fn build(programs: &[&str]) -> Result<()> {
    let binaries = programs.iter().map(|name| format!("--bin={name}"));
    Ok(cargo(&shell()?).args(["build", "--workspace"]).args(binaries).run()?)
}

/// The controllers, in order of name: each has a chart.
pub fn controllers() -> Vec<String> {
    harness::Chart::all().into_iter().map(|chart| chart.controller).collect()
}

/// The programs that a controller's package gives to users: the controller, and with the migrator
/// also the kubectl plugin.
pub fn programs(controller: &str) -> Vec<&str> {
    use harness::migrator::{NAME, PLUGIN};
    [controller].into_iter().chain((controller == NAME).then_some(PLUGIN)).collect()
}

/// The rows of `table` for the controller that the user named, or all of them.
pub fn select<'a, T: Copy>(
    table: &[(&'a str, T)],
    name: Option<&str>,
) -> Result<Vec<(&'a str, T)>> {
    let rows: Vec<_> =
        table.iter().filter(|row| name.is_none_or(|n| n == row.0)).copied().collect();
    let known = names(table).join(", ");
    ensure!(
        !rows.is_empty(),
        "there is nothing for {:?}; choose from: {known}",
        name.unwrap_or("")
    );
    Ok(rows)
}

/// The controllers that the rows of a table are for.
pub fn names<'a, T>(table: &[(&'a str, T)]) -> Vec<&'a str> {
    table.iter().map(|row| row.0).collect()
}
