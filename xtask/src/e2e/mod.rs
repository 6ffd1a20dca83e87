//! `cargo xtask e2e`: a release, from a registry into real pods and out again.
//!
//! The node, the registry and the control plane live in network, mount and process namespaces of
//! their own, so they can reach nothing else and end with this command.

mod jobs;
mod network;
mod node;
mod registry;
mod trial;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use harness::assets::{self, on_path};
use harness::process::Scratch;
use xshell::cmd;

use crate::image::Target;
use crate::source::Source;
use crate::workspace::shell;

/// What to try.
#[derive(clap::Args)]
pub struct Options {
    /// Only this controller
    controller: Option<String>,
    /// Install with this Helm, such as a Helm 4
    #[arg(long, value_name = "FILE")]
    helm: Option<PathBuf>,
    /// This process is already in its namespaces, and has this folder
    #[arg(long, hide = true)]
    inside: Option<PathBuf>,
}

/// Builds what needs the network, and then runs itself again where there is none.
pub fn run(options: &Options) -> Result<()> {
    let sources = Source::select(options.controller.as_deref())?;
    if let Some(folder) = &options.inside {
        // The first process of a namespace is 1. Anywhere else, the mounts would hide the host's.
        ensure!(std::os::unix::process::parent_id() == 1, "--inside is for e2e's own use");
        return trial::run(&sources, &Target::available()?, options.helm.as_deref(), folder);
    }
    check_machine()?;
    Target::available()?.iter().try_for_each(|target| target.compile(&sources))?;

    let (shell, scratch) = (xshell::Shell::new()?, Scratch::default());
    scratch.write("config.json", registry::docker_config().to_string());
    let (folder, cosign) = (scratch.path(), registry::cosign()?);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = cosign.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&path));
    // The shell is process 1, and reaps what containerd orphans.
    let init = r#""$@"; exit $?"#;
    let (this, arguments) = (std::env::current_exe()?, std::env::args_os().skip(1));
    let inside = cmd!(
        shell,
        "unshare {NAMESPACES...} sh -c {init} sh {this} {arguments...} --inside {folder}"
    )
    .env("PATH", std::env::join_paths(path)?)
    .env("DOCKER_CONFIG", folder)
    .env("COSIGN_PASSWORD", "")
    // Nothing inside outlives process 1 to clear up its own files.
    .env("TMPDIR", folder);
    ensure!(inside.quiet().run().is_ok(), "e2e failed");
    Ok(())
}

const NAMESPACES: [&str; 6] =
    ["--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"];

fn check_machine() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "e2e cannot run here: it needs Linux");
    let shell = shell()?;
    ensure!(cmd!(shell, "id -u").read()? == "0", "e2e cannot run here: it needs root");
    let programs = ["unshare", "ip", "containerd", "ctr", "runc", "docker-registry"];
    let mut missing: Vec<_> = programs.into_iter().filter(|name| on_path(name).is_none()).collect();
    missing.extend(node::plugins().is_none().then_some("the CNI bridge plugin (see CNI_PATH)"));
    ensure!(
        missing.is_empty(),
        "e2e cannot run here: it lacks {}.\nOn Debian: apt-get install containerd runc \
         containernetworking-plugins docker-registry iproute2 util-linux",
        missing.join(", ")
    );
    for name in ["kubelet", "kube-scheduler"] {
        assets::find(name)?;
    }
    let allowed = cmd!(shell, "unshare {NAMESPACES...} true").quiet().run().is_ok();
    ensure!(allowed, "e2e cannot run here: it may not make namespaces");
    Ok(())
}
