//! Kubernetes' metadata, resource types, queries and errors, as plain values. Nothing here does I/O
//! or reads a clock, so the `ownership` model can use it.

mod condition;
mod crd;
mod deletion;
mod error;
mod fields;
mod meta;
mod name;
mod pairs;
mod query;
mod resource;
mod selector;
mod target;
pub mod text;

pub use condition::Condition;
pub use crd::{Crd, CrdNames, CrdSpec, CrdStatus, CrdVersion, current_version, is_newer};
pub use deletion::{FOREGROUND, ORPHAN, Propagation, orphans_by_default};
pub use error::{Category, Error, Result};
pub use fields::{Fields, Importance, MissingFields, Schema};
pub use meta::{IGNORE, Meta, Object, OwnerRef, Partial, split_api_version};
pub use name::Name;
pub use pairs::{LAST_APPLIED, Pairs};
pub use query::Query;
pub use resource::{Kind, Resource, group_path};
pub use selector::Selector;
pub use target::Target;
