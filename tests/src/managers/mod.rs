//! Runs real operators beside a control plane, with their CRDs and webhooks.
//!
//! An operator is a program on `PATH`, with its release's manifests beside it in `PROGRAM.yaml`.
//! These programs listen on every address, so they run only after [`enter_own_network`].

pub mod argo_cd;
pub mod cluster_api;
pub mod flux;
mod manifests;
pub mod metal3;
mod network;
mod programs;
pub mod vm_operator;

use std::os::unix::process::CommandExt;
use std::path::Path;

pub use manifests::mark_available;
pub use network::enter_own_network;
pub use programs::*;

use crate::process::{Process, Scratch, command, free_port};
use crate::wait::limit;
use crate::{Identity, Plane, eventually_within, http};

/// A running operator. It is killed when dropped, and prints its log if that is because of a panic.
pub struct Manager {
    program: &'static Program,
    process: Process,
    _folder: Scratch,
}

impl Manager {
    /// Installs an operator's manifests, starts it as the plane's administrator, and waits until it
    /// is ready. To upgrade an operator, drop it and start the newer one.
    #[track_caller]
    pub fn start(plane: &Plane, program: &'static Program) -> Self {
        assert!(network::is_own(), "{} would listen beyond loopback", program.name);
        let path = program.find().unwrap_or_else(|absence| panic!("{absence}"));
        let role = program.operator.as_ref().expect("the program is an operator");
        let (identity, folder) = (Identity::new(&["127.0.0.1"]), Scratch::default());
        let (webhook_port, health_port) = (free_port(), free_port());
        manifests::install(plane, &manifests::beside(&path), role, webhook_port, &identity);

        let certificates = write_certificates(folder.path(), &identity);
        if let Some(copy) = role.copy.map(|it| folder.path().join(it)) {
            std::fs::create_dir_all(copy.parent().expect("it is in the folder")).expect("a folder");
            std::os::unix::fs::symlink(&path, copy).expect("a link to the program");
        }
        let mut command = command(&path);
        command.current_dir(folder.path());
        // An operator's file name is its field manager, so it gets the one that it has in its image.
        command.arg0(role.name_in_image);
        let fill = |text: &str| {
            text.replace("{health}", &health_port.to_string())
                .replace("{webhook}", &webhook_port.to_string())
                .replace("{certificates}", &certificates)
                .replace("{folder}", &folder.path().to_string_lossy())
        };
        command.args(role.flags.iter().map(|flag| fill(flag)));
        command.envs(role.environment.iter().map(|(name, value)| (name, fill(value))));
        command.env("KUBECONFIG", plane.kubeconfig()).env("TMPDIR", folder.path());
        let manager = Self { program, process: Process::spawn(&mut command), _folder: folder };

        eventually_within(limit(), &format!("{} is ready", program.name), || {
            manager.assert_running();
            let Some(probe) = role.probe else {
                let connection = std::net::TcpStream::connect(("127.0.0.1", webhook_port));
                return connection.map(drop).map_err(|error| error.to_string());
            };
            match http::get(&format!("http://127.0.0.1:{health_port}{probe}")) {
                Some((200, _)) => Ok(()),
                answer => Err(format!("{answer:?}")),
            }
        });
        manager
    }

    #[track_caller]
    pub fn assert_running(&self) {
        assert!(self.process.exited().is_none(), "{} has ended", self.program.name);
    }

    /// Its log so far.
    pub fn log(&self) -> String {
        self.process.stderr()
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (name, log) = (self.program.name, self.process.tail(12));
            eprintln!("--- the end of the log of {name} ---\n{log}");
        }
    }
}

/// Writes the webhook's certificate where controller-runtime looks for it, and gives that folder.
fn write_certificates(temporary: &Path, identity: &Identity) -> String {
    let folder = temporary.join("k8s-webhook-server/serving-certs");
    std::fs::create_dir_all(&folder).expect("a folder for the certificate");
    // CloudNativePG looks for the second name.
    for name in ["tls", "apiserver"] {
        for (ending, content) in [("crt", &identity.certificate), ("key", &identity.key)] {
            let file = folder.join(name).with_extension(ending);
            std::fs::write(file, content).expect("the certificate can be written");
        }
    }
    folder.display().to_string()
}
