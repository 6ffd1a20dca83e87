//! etcd, kube-apiserver and kube-controller-manager, on loopback.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::process::{Process, Scratch, Usage, command, free_port};
use crate::wait::limit;
use crate::{
    Client, Identity, Kind, Object, assets, audit, credentials, eventually_within, unique,
};

/// The garbage collector's user, where kube-controller-manager has an account per controller.
pub const COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";

/// How a [`Plane`] differs from the usual one.
#[derive(Clone, Default)]
pub struct PlaneBuilder {
    no_audit: bool,
    port: Option<u16>,
    names: Vec<String>,
    arguments: Vec<String>,
}

impl PlaneBuilder {
    /// Writes no audit log, as suits a benchmark.
    pub fn no_audit(mut self) -> Self {
        self.no_audit = true;
        self
    }

    /// Serves on this port rather than on a free one.
    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// Adds a host name or address to the API server's certificate.
    pub fn name(mut self, name: &str) -> Self {
        self.names.push(name.to_owned());
        self
    }

    /// Passes `--flag=value` to kube-apiserver, in place of our own value for that flag.
    pub fn argument(mut self, argument: &str) -> Self {
        self.arguments.push(argument.to_owned());
        self
    }

    /// Starts etcd and the API server, and waits until they are ready.
    #[track_caller]
    pub fn start(self) -> Plane {
        // Another process can take a port between our choosing and their binding it.
        let mut attempts = 0;
        loop {
            attempts += 1;
            match Plane::launch(self.clone()) {
                Ok(plane) => return plane,
                Err(log) if log.contains("address already in use") && attempts < 5 => {}
                Err(log) => panic!("the control plane did not start:\n{log}"),
            }
        }
    }
}

/// A running control plane. It dereferences to its administrator's [`Client`].
pub struct Plane {
    admin: Client,
    identity: Identity,
    manager_token: String,
    api_arguments: Vec<String>,
    manager: Mutex<Option<Process>>,
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Option<Process>>,
    pub(crate) etcd_url: String,
    folder: Scratch,
}

/// See [`Plane::back_up`].
pub struct Backup(Scratch);

impl Deref for Plane {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

impl Plane {
    /// The usual plane, with no collector yet; see [`Plane::start_collector`].
    #[track_caller]
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// A plane to be adjusted before it starts.
    pub fn builder() -> PlaneBuilder {
        PlaneBuilder::default()
    }

    fn launch(options: PlaneBuilder) -> Result<Self, String> {
        let folder = Scratch::default();
        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let etcd = Mutex::new(Some(spawn_etcd(folder.path(), &etcd_url)));

        let names = options.names.iter().map(String::as_str).chain(["127.0.0.1", "localhost"]);
        let identity = Identity::new(&names.collect::<Vec<_>>());
        let [token, manager_token] = ["admin", "manager"].map(|user| unique(&unique(user)));
        let tokens = format!(
            "{token},admin,admin,system:masters\n\
             {manager_token},system:kube-controller-manager,manager,system:masters\n"
        );
        let signer = rcgen::KeyPair::generate().map_err(|error| error.to_string())?;
        let port = options.port.unwrap_or_else(free_port);
        let file = |flag: &str, content: &str| {
            format!("--{flag}={}", folder.write(flag, content).display())
        };
        let mut arguments = vec![
            format!("--etcd-servers={etcd_url}"),
            format!("--secure-port={port}"),
            file("tls-cert-file", &identity.certificate),
            file("tls-private-key-file", &identity.key),
            file("token-auth-file", &tokens),
            file("service-account-key-file", &signer.public_key_pem()),
            file("service-account-signing-key-file", &signer.serialize_pem()),
        ];
        arguments.extend(API_SERVER.map(str::to_owned));
        if !options.no_audit {
            arguments.push(file("audit-policy-file", &audit::policy().to_string()));
            arguments.push(file("audit-log-path", ""));
            arguments.push("--audit-log-maxsize=100000".to_owned());
        }

        let plane = Self {
            admin: Client::new(&format!("https://127.0.0.1:{port}"), &identity.authority, &token),
            identity,
            manager_token,
            api_arguments: crate::binary::overridden(arguments, &options.arguments),
            manager: Mutex::default(),
            api_server: Mutex::default(),
            etcd,
            etcd_url,
            folder,
        };
        plane.folder.write("kubeconfig", plane.kubeconfig_for(&token, "default").to_string());
        plane.launch_api_server()?;
        Ok(plane)
    }

    fn launch_api_server(&self) -> Result<(), String> {
        let server = Process::spawn(go_program("kube-apiserver").args(&self.api_arguments));
        eventually_within(limit() * 4, "the API server is ready", || {
            if let Some(dead) =
                self.etcd.lock().iter().chain([&server]).find(|p| p.exited().is_some())
            {
                return Ok(Err(dead.tail(20)));
            }
            let paths = ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"];
            let ready = paths.iter().try_for_each(|path| self.raw("GET", path, None).map(drop));
            ready.map(Ok).map_err(|error| error.to_string())
        })?;
        *self.api_server.lock() = Some(server);
        Ok(())
    }

    /// Kills the API server.
    pub fn stop_api_server(&self) {
        *self.api_server.lock() = None;
    }

    /// Starts the API server again on its port, killing it first if it runs.
    #[track_caller]
    pub fn restart_api_server(&self) {
        self.stop_api_server();
        if let Err(log) = self.launch_api_server() {
            panic!("the API server did not start again:\n{log}");
        }
    }

    /// Copies etcd's data as they are at this moment.
    #[track_caller]
    pub fn back_up(&self) -> Backup {
        let (backup, etcd) = (Scratch::default(), self.etcd.lock());
        let etcd = etcd.as_ref().expect("etcd runs");
        // etcd commits to its files ten times a second.
        std::thread::sleep(std::time::Duration::from_millis(300));
        etcd.freeze();
        copy_folder(&self.folder().join("etcd"), backup.path());
        etcd.thaw();
        Backup(backup)
    }

    /// Stops etcd and the API server, and starts them again from a backup. Revisions go back too.
    #[track_caller]
    pub fn restore(&self, Backup(backup): &Backup) {
        self.stop_api_server();
        *self.etcd.lock() = None;
        let data = self.folder().join("etcd");
        std::fs::remove_dir_all(&data).expect("etcd's data can be removed");
        copy_folder(backup.path(), &data);
        *self.etcd.lock() = Some(spawn_etcd(self.folder(), &self.etcd_url));
        self.restart_api_server();
    }

    /// Starts, or restarts, the garbage collector and the namespace controller, and waits until
    /// garbage is collected. Install CRDs first: a running collector takes 30 s to notice them.
    #[track_caller]
    pub fn start_collector(&self) {
        self.start_manager(&[]);
    }

    /// As [`Plane::start_collector`], with `--flag=value` arguments that replace our own.
    /// `--use-service-account-credentials=false` makes it act as `system:kube-controller-manager`.
    #[track_caller]
    pub fn start_manager(&self, arguments: &[&str]) {
        self.stop_collector();
        let kubeconfig = self.kubeconfig_for(&self.manager_token, "default").to_string();
        let kubeconfig = self.folder.write("manager-kubeconfig", kubeconfig);
        let ours = MANAGER.map(str::to_owned).into();
        let manager = Process::spawn(
            go_program("kube-controller-manager")
                .arg(format!("--kubeconfig={}", kubeconfig.display()))
                .args(crate::binary::overridden(ours, arguments)),
        );
        *self.manager.lock() = Some(manager);
        self.wait_for_collector();
    }

    /// Waits until the collector has collected a new piece of garbage: a sign that it is at work,
    /// and has had the chance to see what was done before.
    #[track_caller]
    pub fn wait_for_collector(&self) {
        let owner = Kind::CONFIG_MAP.named("", "absent").with(json!({"metadata": {"uid": "0"}}));
        let garbage = Kind::CONFIG_MAP.named("kube-system", &unique("garbage"));
        let garbage = garbage.with(json!({"metadata": {"ownerReferences": [owner.reference()]}}));
        self.create(&garbage);
        eventually_within(limit(), "the garbage collector works", || {
            let manager = self.manager.lock();
            let manager = manager.as_ref().expect("the collector has been started");
            assert!(manager.exited().is_none(), "the collector died:\n{}", manager.tail(20));
            self.find(&garbage).map_or(Ok(()), |_| Err(manager.tail(20)))
        });
    }

    /// Kills kube-controller-manager.
    pub fn stop_collector(&self) {
        *self.manager.lock() = None;
    }

    /// kube-controller-manager's log since it was last started.
    pub fn collector_log(&self) -> String {
        self.manager.lock().as_ref().map(Process::stderr).unwrap_or_default()
    }

    /// kube-controller-manager's memory and CPU time.
    #[track_caller]
    pub fn collector_usage(&self) -> Usage {
        self.manager.lock().as_ref().expect("the collector has been started").usage()
    }

    /// The administrator's kubeconfig file.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    /// The content of a kubeconfig for this plane, for the bearer of `token`.
    pub fn kubeconfig_for(&self, token: &str, namespace: &str) -> Value {
        credentials::kubeconfig(&self.server, &self.authority, token, namespace)
    }

    /// The API server's certificate and key, with which a proxy can stand in for it.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// `kubectl` or `helm`, set up as this plane's administrator.
    pub fn tool(&self, name: &str) -> crate::Binary {
        crate::Binary::at(assets::program(name)).kubeconfig(self.kubeconfig()).home(self.folder())
    }

    /// A folder that lasts as long as the plane.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn audit_log(&self) -> PathBuf {
        self.folder.path().join("audit-log-path")
    }
}

impl Drop for Plane {
    fn drop(&mut self) {
        self.stop_collector();
        self.stop_api_server();
    }
}

const API_SERVER: [&str; 11] = [
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    // Even the traffic for a dead Service stays on loopback.
    "--service-cluster-ip-range=127.1.0.0/24",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--authorization-mode=RBAC",
    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    // Nothing here makes a namespace's default account, without which no Pod is admitted.
    "--disable-admission-plugins=ServiceAccount",
    "--enable-priority-and-fairness=false",
    "--profiling=false",
    "--etcd-count-metric-poll-period=0",
];

const MANAGER: [&str; 6] = [
    "--controllers=garbage-collector-controller,namespace-controller",
    "--use-service-account-credentials=true",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=500",
    "--kube-api-burst=1000",
];

fn spawn_etcd(folder: &Path, url: &str) -> Process {
    Process::spawn(
        go_program("etcd")
            .arg(format!("--data-dir={}", folder.join("etcd").display()))
            .arg(format!("--listen-client-urls={url}"))
            .arg(format!("--advertise-client-urls={url}"))
            .arg("--listen-peer-urls=http://127.0.0.1:0")
            .args(["--unsafe-no-fsync", "--quota-backend-bytes=8589934592"]),
    )
}

#[track_caller]
fn copy_folder(from: &Path, to: &Path) {
    let copied = Command::new("cp").arg("-a").arg(from.join(".")).arg(to).status();
    assert!(copied.is_ok_and(|status| status.success()), "cannot copy {}", from.display());
}

fn go_program(name: &str) -> Command {
    let mut command = command(assets::program(name));
    // Memory is cheaper than CPU here. The collector keeps its default: it is a benchmark's peer.
    if name != "kube-controller-manager" {
        command.env("GOGC", "400").env("GOMEMLIMIT", "8GiB");
    }
    command
}
