//! A cluster of one node, with containerd and a kubelet, in this process's namespaces.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use harness::process::{Process, Scratch};
use harness::{Binary, Crd, Kind, Object, Plane, assets, eventually, json};
use xshell::cmd;

use super::network::{self, NODE};
use crate::image::Image;
use crate::source::Source;
use crate::workspace::shell;

const PAUSE: &str = "localhost/kinship/pause";
const CGROUPS: &str = "/sys/fs/cgroup";
const SOCKET: &str = "/run/containerd/containerd.sock";

/// Where the CNI plugins are.
pub fn plugins() -> Option<PathBuf> {
    let usual = ["/usr/lib/cni", "/opt/cni/bin"].map(PathBuf::from);
    let mut folders = std::env::var_os("CNI_PATH").map(PathBuf::from).into_iter().chain(usual);
    folders.find(|folder| folder.join("bridge").is_file())
}

/// Brings up loopback and the node's address, and hides the host's state from what is to run.
pub fn isolate() -> Result<()> {
    let (shell, address) = (shell()?, format!("{NODE}/32"));
    cmd!(shell, "ip link set lo up").quiet().run()?;
    cmd!(shell, "ip address add {address} dev lo").quiet().run()?;
    for folder in ["/run", "/var/log", "/var/lib/cni", "/var/lib/kubelet"] {
        shell.create_dir(folder)?;
        cmd!(shell, "mount -t tmpfs tmpfs {folder}").quiet().run()?;
    }
    network::serve()
}

/// The cluster.
pub struct Node {
    daemons: Vec<(&'static str, Process)>,
    pub plane: Plane,
}

impl Node {
    /// Starts it with these CRDs, and waits until it can run pods.
    pub fn start(crds: &[Crd]) -> Result<Self> {
        let plane = Plane::builder()
            .port(443)
            .name(&NODE.to_string())
            .name(network::GUEST)
            .argument("--bind-address=0.0.0.0")
            .argument(&format!("--advertise-address={NODE}"))
            .argument(&format!("--service-cluster-ip-range={NODE}/24"))
            // With no node controller, nothing would lift the taint of a new node.
            .argument("--disable-admission-plugins=TaintNodesByCondition")
            .argument("--kubelet-preferred-address-types=InternalIP")
            .start();
        plane.install(crds);
        let authority = plane.folder().join("ca.crt");
        std::fs::write(&authority, &plane.identity().authority)?;
        plane.start_manager(&[
            "--controllers=garbagecollector,namespace,serviceaccount,root-ca-cert-publisher,\
             deployment,replicaset,job,disruption",
            &format!("--root-ca-file={}", authority.display()),
        ]);

        let kubeconfig = format!("--kubeconfig={}", plane.kubeconfig().display());
        let scheduler = plane.tool("kube-scheduler");
        let scheduler = scheduler.spawn(&[&kubeconfig, "--leader-elect=false", "--secure-port=0"]);
        let containerd = containerd()?;
        let kubelet = kubelet(&plane, &kubeconfig)?;
        let daemons =
            vec![("kubelet", kubelet), ("containerd", containerd), ("scheduler", scheduler)];
        let node = Self { daemons, plane };
        node.plane.wait(&Kind("v1", "Node").named("", "node"), "ready", |node| {
            node.condition("Ready").is_some_and(|ready| ready["status"] == "True")
        });
        Ok(node)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (name, daemon) in &self.daemons {
                eprintln!("--- {name} ---\n{}", daemon.tail(8));
            }
            let kubectl = self.plane.tool("kubectl");
            for what in [&["pods"][..], &["events", "--field-selector=type=Warning"]] {
                eprintln!("{}", kubectl.exec(&[&["get", "-A"], what].concat()).stdout);
            }
            for pod in self.plane.list(Kind("v1", "Pod"), "") {
                let log = kubectl.exec(&["logs", "--tail=15", "-n", pod.namespace(), pod.name()]);
                eprintln!("--- {} ---\n{}", pod.title(), log.stdout);
            }
        }
        // Processes end with the namespace, but their control groups would stay on the host.
        self.daemons[0].1.kill();
        for task in ctr(&["tasks", "list", "--quiet"]).stdout.lines() {
            ctr(&["tasks", "delete", "--force", task]);
        }
        let hierarchies = std::fs::read_dir(CGROUPS).into_iter().flatten().flatten();
        for hierarchy in hierarchies.map(|entry| entry.path()).chain([CGROUPS.into()]) {
            // This fails where the host's own containerd uses the group.
            let _ = std::fs::remove_dir(hierarchy.join("k8s.io"));
        }
    }
}

fn ctr(arguments: &[&str]) -> harness::Output {
    Binary::at("ctr").exec(&[&["--address", SOCKET, "--namespace=k8s.io"], arguments].concat())
}

fn containerd() -> Result<Process> {
    let (shell, plugins) = (shell()?, plugins().context("no CNI plugins")?);
    let network = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [{
        "type": "bridge", "bridge": "pods", "isDefaultGateway": true,
        "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.88.0.0/24"}]]},
    }]});
    shell.write_file("/run/cni-config/pods.conflist", network.to_string())?;
    let config = format!(
        r#"version = 2
root = "/run/containerd-root"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}:1"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
containerd.snapshotter = "native"
cni.bin_dir = {plugins:?}
cni.conf_dir = "/run/cni-config"
"#
    );
    shell.write_file("/run/containerd.toml", config)?;
    let containerd = Binary::at("containerd").spawn(&["--config=/run/containerd.toml"]);
    eventually("containerd listens", || {
        assert!(containerd.exited().is_none(), "containerd ended:\n{}", containerd.tail(20));
        Path::new(SOCKET).exists()
    });

    // Every pod needs a process that does nothing. Its image also shows that ctr takes our archives.
    let folder = Scratch::default();
    let program = folder.path().join("pause");
    cmd!(shell, "rustc - -Ctarget-feature=+crt-static -Cstrip=symbols -o {program}")
        .stdin("fn main() { loop { std::thread::park() } }")
        .quiet()
        .run()?;
    let source = Source { name: "pause".into(), version: "1".into(), ..Source::default() };
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let image = Image::new(&source, vec![(architecture, shell.read_binary_file(program)?)])?;
    let archive = folder.write("pause.tar", image.archive(PAUSE)?).display().to_string();
    ctr(&["images", "import", "--snapshotter=native", &archive]).expect(0);
    Ok(containerd)
}

fn kubelet(plane: &Plane, kubeconfig: &str) -> Result<Process> {
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
        "clusterDNS": [NODE.to_string()],
        "resolvConf": "",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        // The host's control groups, kernel settings, disks and firewall are not ours to manage.
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "oomScoreAdj": 0,
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        "localStorageCapacityIsolation": false,
        "evictionHard": {"memory.available": "10Mi"},
        "featureGates": {"KubeletInUserNamespace": true},
    });
    shell()?.write_file("/run/kubelet.json", config.to_string())?;
    let kubelet = Binary::at(assets::program("kubelet")).home(plane.folder());
    let address = format!("--node-ip={NODE}");
    Ok(kubelet.spawn(&[
        "--config=/run/kubelet.json",
        kubeconfig,
        "--hostname-override=node",
        &address,
    ]))
}
