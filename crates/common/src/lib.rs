//! The runtime that every Kinship controller shares. It knows no controller.
//!
//! Data flows one way. A [`Controller`] fills [`Cache`]s from watches, turns them into a snapshot
//! for one key, and turns the snapshot into a [`Plan`] with a pure function. This crate queues the
//! keys and carries out each plan's [`Step`]s through the one write path, [`write::Writer`].
//!
//! | Module | Job |
//! |---|---|
//! | [`api`] | the vocabulary: metadata, resource types, CRDs |
//! | `connection` | TLS, proxies, and credentials that expire |
//! | [`read`] | the client, discovery, watches and caches |
//! | [`plan`] | what a controller decides, as values: steps, facts, patches, notes |
//! | [`write`](mod@write) | the write path and its guards |
//! | [`run`] | the queue, the workers, leader election, health and the one-shot commands |
//! | [`cli`] | the shared command line, logs and output |

pub mod api;
pub mod cli;
mod connection;
pub mod metrics;
pub mod plan;
pub mod read;
pub mod run;
mod scope;
mod task;
pub mod write;

pub use api::{Kind, Meta, Name, Object, OwnerRef, Pairs, Partial, Resource};
pub use plan::{Action, Fact, Note, Patch, Plan, Step, Target};
pub use read::{Cache, Change, Cluster, Need, Query};
pub use run::{About, Context, Controller, Key, Mode, Performed, Queue};
pub use scope::{Scope, ScopeArgs, Standing};
pub use task::{Backoff, Task};
pub use vocabulary::{Category, Error, Fields, IGNORE, LAST_APPLIED, Result, Selector, text};
