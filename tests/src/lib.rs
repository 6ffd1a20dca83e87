//! A real control plane for Kinship's tests, demo and benchmarks.
//!
//! Everything here blocks, speaks [`serde_json::Value`], and panics with the cause where a test
//! could not go on. Use [`Client::attempt`] where a refusal is the thing being tested.
//!
//! ```text
//! let plane = Plane::start();
//! plane.install(&[Crd::new("example.com", "Widget", "widgets")]);
//! plane.start_collector();
//! let controller = plane.release("ownerref-migrator").install().run(&[]);
//! let child = plane.create(&json!({ .. }));
//! plane.wait_gone(&child);
//! ```

pub mod assets;
mod audit;
mod binary;
mod build;
pub mod campaign;
mod chart;
mod client;
mod controller;
mod crd;
mod credentials;
pub mod deletes;
pub mod dumps;
mod etcd;
pub mod graphs;
mod http;
mod metrics;
mod mock;
pub mod modelled;
mod object;
mod plane;
pub mod predictions;
pub mod process;
mod proxy;
mod release;
mod score;
mod shared;
pub mod situations;
mod wait;
mod watch;
pub mod yaml;

// Fakes and fixtures that a controller's tests, demo scene and benchmark share.
pub mod guestoptions;
pub mod hypershift;
pub mod managers;
pub mod metal3;
pub mod migrator;
pub mod openshift;
pub mod protection;
pub mod publish;
pub mod vcenter;
pub mod workloads;

pub use audit::Request;
pub use binary::{Binary, Output, use_release_binaries};
pub use build::{Build, RELEASES};
pub use chart::Chart;
pub use client::{ApiError, Client, Propagation, Verb};
pub use controller::Controller;
pub use crd::Crd;
pub use credentials::{ClientAuthority, Identity};
pub use http::runtime;
pub use metrics::Metrics;
pub use mock::Mock;
pub use object::{Kind, Object};
pub use plane::{Backup, COLLECTOR, Plane, PlaneBuilder};
pub use proxy::{Call, Fate, Proxy, Rule};
pub use release::{Release, ReleaseBuilder};
pub use serde_json::{Value, json};
pub use shared::Shared;
pub use wait::{eventually, eventually_eq, eventually_some, eventually_within, throughout};
pub use watch::{Revision, Watch};

use std::path::{Path, PathBuf};

/// The CRDs that the controllers need between them.
pub fn all_crds() -> Vec<Crd> {
    [&metal3::crds()[..], &hypershift::crds(), &guestoptions::crds(), &publish::crds()].concat()
}

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the harness lies inside the workspace")
}

/// Cargo's target folder.
pub fn target() -> PathBuf {
    let exe = std::env::current_exe().expect("this program has a path");
    let folder = exe.parent().expect("a program lies in a folder");
    let profile = if folder.ends_with("deps") { folder.parent() } else { Some(folder) };
    profile.and_then(Path::parent).expect("this program lies in a target folder").to_owned()
}

/// A DNS label that starts with `prefix` and is, in practice, never given twice.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{}", std::iter::repeat_with(fastrand::lowercase).take(6).collect::<String>())
}

/// Says what is not tested, past the test runner, which hides what a passing test prints.
fn not_tested(what: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "\nNOT TESTED: {what}");
}

/// Whether `KINSHIP_REWRITE` tells the tests to write down what they would otherwise compare.
pub fn is_rewriting() -> bool {
    setting("KINSHIP_REWRITE").is_some()
}

/// An environment variable, where it is set and not empty.
fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
