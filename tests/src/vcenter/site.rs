//! What a client needs to know of a vCenter, fake or simulated.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::{Args, FromArgMatches};
use tempfile::TempDir;

use crate::Identity;

pub(super) const USERNAME: &str = "kinship";

/// A vCenter's address, the files to reach it with, and the IDs of some of its objects.
pub struct Site {
    pub url: String,
    pub cluster: String,
    pub vm: String,
    pub folder: String,
    pub library: String,
    dir: TempDir,
}

impl Site {
    /// It has XML's and HTTP's special characters, which must reach vCenter as they are.
    pub const PASSWORD: &str = "s3cret <&>:'\"";
    /// vSphere's built-in storage policy for encryption.
    pub const ENCRYPTING_POLICY: &str = "4d5f673c-536f-11e6-beb8-9e71128cae77";
    /// vSphere's built-in vSAN policy, which does not encrypt.
    pub const PLAIN_POLICY: &str = "aa6d5a82-1c88-45da-85d3-3d74b91a5bad";

    pub(super) fn new(port: u16) -> Result<Self> {
        let site = Self {
            url: format!("https://127.0.0.1:{port}"),
            cluster: "domain-c8".into(),
            vm: "vm-1".into(),
            folder: "group-v3".into(),
            library: "5d1c6a0e-0000-4000-8000-000000000001".into(),
            dir: tempfile::tempdir()?,
        };
        // A client reaches the second name through a proxy, which it skips for loopback.
        let names = ["127.0.0.1", "vcenter.test"].map(String::from);
        let identity = rcgen::generate_simple_self_signed(names)?;
        fs::write(site.file("ca.pem"), identity.cert.pem())?;
        fs::write(site.file("key.pem"), identity.signing_key.serialize_pem())?;
        fs::write(site.file("username"), USERNAME)?;
        site.write_password(Self::PASSWORD)?;
        Ok(site)
    }

    /// One of `username`, `password`, `ca.pem` and `key.pem`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Rotates the client's password in one step, as the kubelet does.
    pub fn write_password(&self, password: &str) -> Result<()> {
        fs::write(self.file("next"), format!("{password}\n"))?;
        Ok(fs::rename(self.file("next"), self.file("password"))?)
    }

    /// The flags that point a controller here. The last is the CA's.
    pub fn args(&self) -> Vec<String> {
        vec![
            format!("--vcenter-url={}", self.url),
            format!("--vcenter-credentials={}", self.dir.path().display()),
            format!("--vcenter-ca-file={}", self.file("ca.pem").display()),
        ]
    }

    /// The server's certificate, which is its own authority, and its key.
    pub(crate) fn identity(&self) -> Identity {
        let read = |name| fs::read_to_string(self.file(name)).expect("the site wrote it");
        Identity { authority: read("ca.pem"), certificate: read("ca.pem"), key: read("key.pem") }
    }

    /// A client of this vCenter.
    pub fn client(&self) -> Result<vsphere::Client> {
        Self::client_from(self.args())
    }

    /// The client that these flags give.
    pub fn client_from(flags: Vec<String>) -> Result<vsphere::Client> {
        let command = vsphere::Args::augment_args(clap::Command::default().no_binary_name(true));
        let args = vsphere::Args::from_arg_matches(&command.try_get_matches_from(flags)?)?;
        args.client()?.context("no --vcenter-url")
    }
}

/// Runs client calls from blocking code. A client must stay within one such call.
pub fn block_on<T>(calls: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(calls)
}
