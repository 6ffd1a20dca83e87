//! `cargo xtask released`: builds the released commit from Git's history, for the tests that hand
//! a cluster over from it.

use anyhow::{Context, Result};
use harness::{Build, RELEASED};
use xshell::cmd;

use crate::workspace::{cargo, controllers, shell};

/// Whether this checkout has the commit. A shallow clone and a source archive do not.
pub fn is_in_history() -> Result<bool> {
    let (shell, commit) = (shell()?, format!("{RELEASED}^{{commit}}"));
    Ok(cmd!(shell, "git cat-file -e {commit}").quiet().ignore_stderr().run().is_ok())
}

/// Builds the five controllers, unless that has been done.
pub fn run() -> Result<()> {
    let (shell, root) = (shell()?, Build::Released.root());
    if Build::released_mark().exists() {
        return Ok(());
    }
    let archive = cmd!(shell, "git archive {RELEASED}").output();
    let archive = archive.with_context(|| {
        format!("cannot read {RELEASED}; a shallow clone needs `git fetch --unshallow`")
    })?;
    tar::Archive::new(&archive.stdout[..]).unpack(&root)?;

    shell.change_dir(&root);
    let build = ["build", "--locked", "--bins", "--target-dir=target"];
    cargo(&shell).args(build).env("CARGO_INCREMENTAL", "0").run()?;
    let bin = shell.create_dir("bin")?;
    for name in controllers() {
        shell.copy_file(format!("target/debug/{name}"), &bin)?;
    }
    shell.remove_path("target")?;
    Ok(shell.write_file(Build::released_mark(), "")?)
}
