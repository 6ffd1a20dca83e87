//! Keeps owner references on an API version that the garbage collector can resolve, and audits,
//! explains and repairs a cluster's ownership from the command line.
//!
//! The controller and the commands share one description of an object's references, the
//! [`Snapshot`](snapshot::Snapshot), and one set of rules over it: [`plan`] and [`findings`].

pub mod api;
pub mod args;
mod audit;
pub mod catalog;
mod commands;
pub mod filter;
pub mod findings;
mod observe;
pub mod plan;
pub mod snapshot;

pub use commands::main;
pub use observe::Migrator;
