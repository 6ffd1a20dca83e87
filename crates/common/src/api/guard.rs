//! A *guard* is an admission policy that protects a resource from the garbage collector. One
//! controller may install it, and no other may then delete what the collector cannot.

use std::sync::Arc;

use crate::Resource;

/// On a guard and its binding. Its value names the resource.
pub const LABEL: &str = "kinship.dev/guard";

const API_VERSION: &str = "admissionregistration.k8s.io/v1";

pub fn policies() -> Arc<Resource> {
    let plural = "validatingadmissionpolicies";
    Resource::cluster_scoped(API_VERSION, "ValidatingAdmissionPolicy", plural)
}

pub fn bindings() -> Arc<Resource> {
    let plural = "validatingadmissionpolicybindings";
    Resource::cluster_scoped(API_VERSION, "ValidatingAdmissionPolicyBinding", plural)
}
