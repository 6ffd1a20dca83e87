//! `cargo xtask released`: builds the released commits from Git's history, for the tests that
//! upgrade a running cluster from them.

use anyhow::{Context, Result};
use harness::{Build, RELEASES};
use xshell::cmd;

use crate::workspace::{cargo, controllers, programs, shell};

/// Builds each release that has not been built yet.
pub fn run() -> Result<()> {
    RELEASES.into_iter().filter(|it| !Build::Released(it).mark().exists()).try_for_each(build)
}

fn build(commit: &'static str) -> Result<()> {
    let (shell, release) = (shell()?, Build::Released(commit));
    let archive = cmd!(shell, "git archive {commit}").output();
    let archive = archive.with_context(|| {
        format!("cannot read {commit}; a shallow clone needs `git fetch --unshallow`")
    })?;
    tar::Archive::new(&archive.stdout[..]).unpack(release.root())?;

    shell.change_dir(release.root());
    let build = ["build", "--locked", "--bins", "--target-dir=target"];
    cargo(&shell).args(build).env("CARGO_INCREMENTAL", "0").run()?;
    let bin = shell.create_dir("bin")?;
    for name in controllers().iter().flat_map(|controller| programs(controller)) {
        // The oldest release has no file for the plugin.
        let path = format!("target/debug/{name}");
        if shell.path_exists(&path) {
            shell.copy_file(path, &bin)?;
        }
    }
    shell.remove_path("target")?;
    Ok(shell.write_file(release.mark(), "")?)
}
