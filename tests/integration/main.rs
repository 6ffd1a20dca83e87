//! The real binaries against a real control plane, a module for each controller.

// Clippy allows unwrap in a test, but not in a test's helpers.
#![allow(clippy::unwrap_used)]

mod bmh_ownerref;
mod caches;
mod connection;
mod delete_guard;
mod deploy;
mod faults;
mod guestoptions_gc;
mod manual;
mod nodepool_mirror_cleaner;
mod ownerref_migrator;
mod ownership;
mod plane;
mod publish_controller;
mod released;
mod vsphere;
