//! Reading a cluster: the client, discovery, watches and caches.

mod aggregated;
mod cache;
mod client;
pub mod discovery;
mod item;
mod limits;
mod live;
mod pages;
mod protobuf;
mod question;
mod rollback;
mod schema;
mod sources;
pub mod watch;

pub use cache::{Cache, Change};
pub use client::{Cluster, no_namespace};
pub(crate) use client::{JSON, METADATA, Request};
pub use item::{Item, Manager, Page, RareLabel};
pub use limits::Limits;
pub use pages::Pages;
pub use sources::{Need, Source, Sources};
pub use vocabulary::Query;
