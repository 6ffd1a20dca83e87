//! A small typed client for the vCenter calls that Kinship needs. It knows no Kubernetes.
//!
//! Flatten [`Args`] into a command line, and [`Args::client`] gives a [`Client`], which is cheap to
//! clone. It logs in at the first call, and again when its session expires; [`Client::keep_alive`]
//! does so without waiting for one. Call [`Client::logout`] before exiting, since vCenter limits
//! how many sessions may be open.
//!
//! The gauge `kinship_vcenter_up` and the counter `kinship_vcenter_calls_total` appear in the
//! default Prometheus registry with the first call.

mod access;
mod args;
mod client;
mod config_option;
mod credentials;
mod error;
mod metrics;
mod publish;
mod rest;
mod session;
mod soap;
pub mod xml;

pub use access::{Need, Needs};
pub use args::Args;
pub use client::Client;
pub use config_option::{ConfigOption, GuestDescriptor};
pub use error::{Error, Result};
pub use publish::*;
pub use rest::RestCall;
pub use soap::MoRef;
// For the fuzzer.
#[doc(hidden)]
pub use soap::parse_properties;
