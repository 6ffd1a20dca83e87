//! The vocabulary: metadata, resource types and CRDs.

mod condition;
mod crd;
pub mod guard;
mod meta;
mod name;
mod pairs;
mod resource;

pub use condition::Condition;
pub use crd::{Crd, CrdNames, CrdSpec, CrdStatus, CrdVersion, current_version, is_newer};
pub use meta::{Meta, Object, OwnerRef, Partial, split_api_version};
pub use name::Name;
pub use pairs::Pairs;
pub(crate) use resource::group_path;
pub use resource::{Kind, Resource};
