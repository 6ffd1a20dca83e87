//! Reading a cluster: the client, discovery, watches and caches.

mod cache;
mod client;
pub mod discovery;
mod item;
mod live;
mod protobuf;
mod sources;
pub mod watch;

pub use cache::{Cache, Change};
pub use client::{Cluster, Pages};
pub(crate) use client::{JSON, METADATA, Request};
pub use item::{Item, Manager, Page};
pub use sources::{Need, Source, Sources};
pub use vocabulary::Query;
