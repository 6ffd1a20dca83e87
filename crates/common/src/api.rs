//! The vocabulary: metadata, resource types and CRDs.

pub use vocabulary::{
    Condition, Crd, CrdNames, CrdSpec, CrdStatus, CrdVersion, Kind, Meta, Name, Object, OwnerRef,
    Pairs, Partial, Resource, current_version, is_newer, split_api_version,
};

/// A *guard* is an admission policy that protects a resource from the garbage collector. One
/// controller may install it, and no other may then delete what the collector cannot.
pub mod guard {
    pub use ownership::guard::{LABEL, bindings, policies};
}
