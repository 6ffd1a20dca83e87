//! The user's own `kubectl` and `helm`. Neither is asked anything about the cluster.

use std::{
    ffi::OsStr,
    path::Path,
    process::{Command, Stdio},
};

use api_types::{Error, Result};
use ownership::operators::helm::Version;
use reader::manifests::objects::{self, Named};

/// What the program prints. Its complaints are dropped, as they can quote a Secret.
fn run(program: &str, arguments: &[&OsStr]) -> Result<Vec<u8>, String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    match output.map_err(|error| format!("cannot be run: {error}"))? {
        output if output.status.success() => Ok(output.stdout),
        output => Err(format!("failed with {}; run it by hand to see why", output.status)),
    }
}

/// The objects of a kustomization, which is a folder or a URL.
pub fn kustomize(folder: &Path) -> Result<Vec<Named>> {
    let failed = |cause: &str| {
        let cause =
            if folder.is_dir() { cause } else { &format!("{cause}. No folder has that name") };
        Error::new("BadInput", format!("`kubectl kustomize {}` {cause}", folder.display()))
    };
    let arguments = ["kustomize".as_ref(), "--".as_ref(), folder.as_os_str()];
    let manifest = run("kubectl", &arguments).map_err(|cause| failed(&cause))?;
    let named = objects::parse(&manifest, "the output of kubectl kustomize")?;
    if named.is_empty() { Err(failed("gives no Kubernetes object")) } else { Ok(named) }
}

/// The version of the `helm` on `PATH`, if there is one and Kinship knows its order.
pub fn helm_version() -> Option<Version> {
    match run("helm", &["version", "--short"].map(OsStr::new)).ok()?.get(..3)? {
        b"v3." => Some(Version::Three),
        b"v4." => Some(Version::Four),
        _ => None,
    }
}
