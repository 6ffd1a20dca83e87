//! What is wrong between a BareMetalHost and its machine.

use api_types::{OwnerRef, Query, Resource};

use super::{Consequence, Fault, Finding};
use crate::{
    ClusterState,
    builtin::Builtin,
    clusterctl::Object,
    guard,
    remedy::Remedy,
    snapshot::{Owner, Seen},
};

/// The finding on a host whose `consumerRef` was looked up with this result.
pub fn of_consumer(host: &Object, found: &Owner) -> Option<Finding> {
    let fault = match found {
        Owner::Gone(_) => Fault::ConsumerGone { namespace: host.spec.consumer_namespace.clone() },
        Owner::NoType => Fault::ConsumerTypeGone,
        _ => return None,
    };
    let (consequence, remedy) = (Consequence::HostStaysClaimed, Remedy::ReleaseHost);
    Some(Finding { fault, reference: host.spec.consumer.clone()?, consequence, remedy })
}

/// The host's reference to its consumer, or else to any other machine.
pub fn reference_to_machine(
    Object { seen: Seen { meta, .. }, spec, .. }: &Object,
) -> Option<&OwnerRef> {
    let is_consumer = |owner: &&OwnerRef| {
        spec.consumer
            .as_ref()
            .is_some_and(|it| owner.is(it.group(), &it.kind) && owner.name == it.name)
    };
    let owners = || meta.owner_references.iter();
    owners().find(is_consumer).or_else(|| owners().find(|owner| owner.kind.ends_with("Machine")))
}

pub fn unguarded(reference: &OwnerRef) -> Finding {
    Finding {
        fault: Fault::Unguarded,
        reference: reference.clone(),
        consequence: Consequence::HostGoesWithMachine,
        remedy: Remedy::InstallGuard,
    }
}

/// The reads that [`is_guarded`] needs.
pub fn guard_queries() -> [Query; 2] {
    [guard::query(), Query::all(Builtin::PolicyBinding.resource(), "")]
}

/// Whether a sound guard is enforced for this type in this namespace. `None` if the policies or the
/// bindings could not be read.
pub fn is_guarded(cluster: &ClusterState, resource: &Resource, namespace: &str) -> Option<bool> {
    let (details, labels) = (&cluster.details, guard::label_values(resource));
    let is_enforced = |policy: &str| {
        details.bindings.iter().any(|it| {
            it.spec.denies(policy)
                && it.spec.covers(&it.metadata, policy, resource, Some(namespace))
        })
    };
    let is_guarded = details.policies.iter().any(|policy| {
        labels.iter().any(|it| policy.metadata.labels.get(guard::LABEL) == Some(it))
            && policy.spec.fault(&policy.metadata, resource).is_none()
            && is_enforced(&policy.metadata.name)
    });
    (is_guarded || guard_queries().iter().all(|query| details.has(query))).then_some(is_guarded)
}
