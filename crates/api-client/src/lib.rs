//! The client of an API server: the connection, discovery, lists, watches and caches.
//!
//! A failure always means "not known", never "not there".

mod aggregated;
mod cache;
mod client;
mod connection;
pub mod discovery;
mod item;
mod kubeconfig;
mod limits;
mod live;
mod pages;
mod protobuf;
mod question;
mod rate_limit;
mod rollback;
mod schema;
mod sources;
mod task;
pub mod watch;

pub use cache::{Cache, Change};
use client::Request;
pub use client::{Cluster, JSON, METADATA, no_namespace};
pub use item::{Item, Manager, Page, RareLabel};
pub use kubeconfig::Access;
pub use limits::Limits;
pub use pages::Pages;
pub use rate_limit::RateLimit;
pub use sources::{Need, Source, Sources};
pub use task::{Backoff, Task};
