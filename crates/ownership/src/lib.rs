//! One model of what Kubernetes does with an owner and a delete. It does no I/O and reads no clock.
//!
//! A [`ClusterState`] holds what was seen of a cluster, and what was not. Every question is put to it:
//!
//! | Question | Module |
//! |---|---|
//! | Whom does this reference name? | [`resolve`] |
//! | What does the garbage collector do with this object? | [`collector`] |
//! | What is wrong with this reference? | [`findings`] |
//! | What would mend it? | [`remedy`] |
//! | Which references does the migrator rewrite? | [`repair`] |
//! | What would `clusterctl move` leave behind? | [`clusterctl`] |
//! | What would this delete do? | [`impact`] |
//! | Why is this object stuck? | [`stall`] |
//! | What would a write of ours set off? | [`side_effects`] |
//! | Which deletes would take a protected object? | [`protection`] |
//!
//! The last four play the `simulator`, which has a file for each part of Kubernetes that acts.

pub mod admission;
pub mod builtin;
pub mod catalog;
mod cluster_state;
pub mod clusterctl;
pub mod collector;
pub mod command;
pub mod controllers;
pub mod crd_update;
pub mod cycles;
pub mod details;
pub mod discovery;
pub mod finalizers;
pub mod findings;
pub mod graph;
pub mod guard;
pub mod impact;
mod needs;
pub mod operators;
pub mod protection;
pub mod remedy;
pub mod repair;
pub mod resolve;
pub mod side_effects;
mod simulator;
pub mod snapshot;
pub mod stall;
mod wants;
mod workloads;

pub use cluster_state::ClusterState;
