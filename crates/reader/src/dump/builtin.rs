//! What discovery would say of the common built-in types, for a dump that has none.

pub(super) struct Known {
    pub short_name: &'static str,
    pub is_namespaced: bool,
    /// Whether `kubectl get all` takes it in.
    pub is_in_all: bool,
}

pub(super) fn known(group: &str, kind: &str) -> Option<Known> {
    let (short_name, is_namespaced, is_in_all) = match (group, kind) {
        ("", "ConfigMap") => ("cm", true, false),
        ("", "Endpoints") => ("ep", true, false),
        ("", "Event") => ("ev", true, false),
        ("", "LimitRange") => ("limits", true, false),
        ("", "Namespace") => ("ns", false, false),
        ("", "Node") => ("no", false, false),
        ("", "PersistentVolume") => ("pv", false, false),
        ("", "PersistentVolumeClaim") => ("pvc", true, false),
        ("", "Pod") => ("po", true, true),
        ("", "ReplicationController") => ("rc", true, true),
        ("", "ResourceQuota") => ("quota", true, false),
        ("", "Secret") => ("", true, false),
        ("", "Service") => ("svc", true, true),
        ("", "ServiceAccount") => ("sa", true, false),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => ("crd", false, false),
        ("apps", "DaemonSet") => ("ds", true, true),
        ("apps", "Deployment") => ("deploy", true, true),
        ("apps", "ReplicaSet") => ("rs", true, true),
        ("apps", "StatefulSet") => ("sts", true, true),
        ("autoscaling", "HorizontalPodAutoscaler") => ("hpa", true, true),
        ("batch", "CronJob") => ("cj", true, true),
        ("batch", "Job") => ("", true, true),
        ("networking.k8s.io", "Ingress") => ("ing", true, false),
        ("networking.k8s.io", "NetworkPolicy") => ("netpol", true, false),
        ("policy", "PodDisruptionBudget") => ("pdb", true, false),
        ("storage.k8s.io", "StorageClass") => ("sc", false, false),
        _ => return None,
    };
    Some(Known { short_name, is_namespaced, is_in_all })
}

/// The resource name that Kubernetes' conventions give to a kind.
pub(super) fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if kind == "endpoints" => kind,
        _ if ["s", "x", "ch", "sh"].iter().any(|end| kind.ends_with(end)) => kind + "es",
        _ => kind + "s",
    }
}
