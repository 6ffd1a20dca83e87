//! The finalizers that Kubernetes itself puts on and takes off.

use api_types::{FOREGROUND, Meta, ORPHAN};

/// In a Namespace's `spec.finalizers`, until it is empty.
pub(crate) const NAMESPACE: &str = "kubernetes";
/// On a terminating CRD, until its objects are gone.
pub(crate) const CRD_CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";
/// On a claim, while a pod names it.
pub(crate) const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";
/// On a volume, while it is bound to a claim.
pub(crate) const VOLUME_PROTECTION: &str = "kubernetes.io/pv-protection";

/// Those whose controllers the simulator does not play. It takes them to come off by themselves.
const UNPLAYED: [&str; 2] = ["batch.kubernetes.io/job-tracking", "kubernetes.io/pv-controller"];

/// Those that it does not play either, and that stay while something uses the object.
const WHILE_IN_USE: [&str; 4] = [
    "kubernetes.io/vac-protection",
    "networking.k8s.io/service-cidr-finalizer",
    "resource.kubernetes.io/delete-protection",
    "scheduling.k8s.io/podgroup-protection",
];

/// Whether some other controller than Kubernetes' own has to take it off.
pub fn is_foreign(finalizer: &str) -> bool {
    let played = [FOREGROUND, ORPHAN, NAMESPACE, CRD_CLEANUP, CLAIM_PROTECTION, VOLUME_PROTECTION];
    !played.contains(&finalizer) && !is_unplayed(finalizer)
}

/// Whether its name is in a domain that Kubernetes reserves, so that it belongs to Kubernetes even if
/// it is newer than this list. The Gateway API and the CSI provisioner use such names too, but
/// their controllers are installed and removed like any operator.
pub(crate) fn is_reserved(finalizer: &str) -> bool {
    let domain = finalizer.split('/').next().unwrap_or_default();
    let is_in =
        |parent| domain.strip_suffix(parent).is_some_and(|it| it.is_empty() || it.ends_with('.'));
    ["kubernetes.io", "k8s.io"].into_iter().any(is_in)
        && !["gateway.networking.k8s.io", "external-provisioner.volume.kubernetes.io"]
            .into_iter()
            .any(is_in)
}

/// Whether it is the CSI attacher's, which stays for as long as a volume is attached to a node.
pub(crate) fn marks_attachment(finalizer: &str) -> bool {
    finalizer.starts_with("external-attacher/")
}

pub(crate) fn is_collectors(finalizer: &str) -> bool {
    [FOREGROUND, ORPHAN].contains(&finalizer)
}

pub(crate) fn is_unplayed(finalizer: &str) -> bool {
    UNPLAYED.contains(&finalizer) || waits_while_in_use(finalizer)
}

pub(crate) fn waits_while_in_use(finalizer: &str) -> bool {
    WHILE_IN_USE.contains(&finalizer)
}

pub fn in_foreground_deletion(meta: &Meta) -> bool {
    meta.is_deleting() && meta.has_finalizer(FOREGROUND)
}

/// Whether an object holds up the foreground deletion of the owner with this UID.
pub fn blocks(dependent: &Meta, owner: &str) -> bool {
    dependent.owner_references.iter().any(|it| it.uid == owner && it.blocks())
}
