//! `cargo xtask up`: a control plane to try things on.

use anyhow::Result;
use harness::{Plane, assets};

/// Runs a control plane with the garbage collector until this process is ended.
pub fn run() -> Result<()> {
    let kubectl = assets::find("kubectl")?;
    eprintln!("Starting etcd, kube-apiserver and kube-controller-manager");
    let plane = Plane::start();
    plane.start_collector();
    eprintln!("Ready. There is no node, so pods do not run. Ctrl-C ends it. In another shell:\n");
    println!("export KUBECONFIG='{}'", plane.kubeconfig().display());
    println!("export PATH='{}':\"$PATH\"", kubectl.parent().unwrap_or(&kubectl).display());
    // The harness's processes and files end with ours, whichever signal ends it.
    loop {
        std::thread::park();
    }
}
