//! A network namespace whose only interface is loopback.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};

const ENTERED: &str = "KINSHIP_OWN_NETWORK";

/// Whether this process is in the namespace that [`enter_own_network`] makes.
pub(super) fn is_own() -> bool {
    let routes = std::fs::read_to_string("/proc/self/net/route").unwrap_or_default();
    // The first line is a heading, and loopback has no entry.
    crate::setting(ENTERED).is_some() && routes.lines().count() <= 1
}

/// Starts this program again from its beginning, in a network namespace of its own. It returns
/// only in that new process, or with an error. Call it before anything else is started.
pub fn enter_own_network() -> Result<()> {
    if crate::setting(ENTERED).is_some() {
        ensure!(is_own(), "{ENTERED} is set, but this process can reach a network");
        return Ok(());
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#]);
        command.arg("sh").env(ENTERED, "1");
        command
    };
    let needs = "real operators need Linux with user namespaces, `unshare` and `ip`";
    let trial = unshare().arg("true").output().context(needs)?;
    ensure!(trial.status.success(), "{needs}: {}", String::from_utf8_lossy(&trial.stderr).trim());
    let error = unshare().arg(std::env::current_exe()?).args(std::env::args_os().skip(1)).exec();
    Err(error).context(needs)
}
