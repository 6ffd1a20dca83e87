//! What `helm uninstall` does. Helm is a command and no controller, so it has no [`Rule`](super::Rule).
//!
//! It runs the release's `pre-delete` hooks, deletes the objects of the manifest kind by kind, runs
//! the `post-delete` hooks, and deletes its records of the release. It does not wait for one kind to
//! be gone before it deletes the next. If a delete is refused, it sends the other deletes of the
//! manifest and then stops.

use std::fmt;

/// Helm sets these two annotations on each object of a release.
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// Helm leaves an object that has this annotation in the manifest. The documented value is `keep`,
/// but any other has that effect too. An annotation that only the live object has does not count.
pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
/// How the name of a record of a release starts.
pub(super) const RECORD: &str = "sh.helm.release.v1.";
/// The annotation that makes an object a hook.
pub const HOOK: &str = "helm.sh/hook";
pub const PRE_DELETE: &str = "pre-delete";
pub const POST_DELETE: &str = "post-delete";

/// Helm 4 deletes these kinds first. To Helm 3 they are kinds like any custom one.
const WEBHOOKS: [&str; 2] = ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"];
/// Any other kind comes after these, in alphabetical order.
const ORDER: &str = "APIService Ingress IngressClass Service CronJob Job StatefulSet \
    HorizontalPodAutoscaler Deployment ReplicaSet ReplicationController Pod DaemonSet \
    RoleBindingList RoleBinding RoleList Role ClusterRoleBindingList ClusterRoleBinding \
    ClusterRoleList ClusterRole CustomResourceDefinition PersistentVolumeClaim PersistentVolume \
    StorageClass ConfigMap SecretList Secret ServiceAccount PodDisruptionBudget PodSecurityPolicy \
    LimitRange ResourceQuota NetworkPolicy Namespace PriorityClass";

/// A major version of Helm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Three = 3,
    Four = 4,
}

impl Version {
    pub const NEWEST_FIRST: [Self; 2] = [Self::Four, Self::Three];

    /// The key by which this version sorts the documents of a manifest. Its sort is stable.
    pub fn rank(self, kind: &str) -> (usize, String) {
        let first = WEBHOOKS.into_iter().filter(|_| self == Self::Four);
        let place = first.chain(ORDER.split(' ')).position(|it| it == kind);
        (place.unwrap_or(usize::MAX), kind.into())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Helm {}", *self as u8)
    }
}

/// The label selector of a release's records, of which there is one for each revision.
pub fn records(release: &str) -> String {
    format!("owner=helm,name={release}")
}

/// Whether running a hook deletes an object of its name that is already there. Every delete policy
/// can, and a hook with none has `before-hook-creation`. Helm never deletes a hook that is a CRD.
pub fn replaces_hook(kind: &str) -> bool {
    kind != "CustomResourceDefinition"
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn only_helm_4_deletes_webhook_configurations_first() {
        let order = |version: Version| {
            let mut kinds =
                ["Widget", "Namespace", "ValidatingWebhookConfiguration", "Gadget", "Service"];
            kinds.sort_by_key(|kind| version.rank(kind));
            kinds.join(" ")
        };
        let (three, four) = (order(Version::Three), order(Version::Four));
        assert_eq!(three, "Service Namespace Gadget ValidatingWebhookConfiguration Widget");
        assert_eq!(four, "ValidatingWebhookConfiguration Service Namespace Gadget Widget");
    }
}
