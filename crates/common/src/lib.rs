//! The runtime that every Kinship controller shares. It knows no controller.
//!
//! Data flows one way. A [`Controller`] fills caches from watches, turns them into a snapshot for
//! one key, and turns the snapshot into a [`Plan`] with a pure function. This crate queues the keys
//! and carries out each plan's [`Step`]s through the one write path, [`write::Writer`].
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | [`metrics`], [`output`], `args` | metrics, printing, and the shared flags |
//! | [`plan`], `scope` | what a controller decides, as values: steps, facts, patches, notes |
//! | [`write`](mod@write) | the write path and its guards |
//! | [`run`] | the queue, the workers, leader election, health and the one-shot commands |
//! | [`cli`] | the command line and the logs |

#![expect(clippy::disallowed_methods, reason = "this crate holds the write path")]

mod args;
pub mod cli;
pub mod metrics;
pub mod output;
pub mod plan;
pub mod run;
mod scope;
pub mod write;

pub use plan::{Action, Fact, Note, Patch, Plan, Step};
pub use run::{About, Context, Controller, Key, Mode, Performed, Queue};
pub use scope::{InScope, Scope, ScopeArgs};
