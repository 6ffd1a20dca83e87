# The least rights with which `kubectl ownerrefs impact`, `tree`, `why` and `check` give a complete
# answer. An object of any type can own or depend on another, so every type must be listed.
#
# A list returns whole objects: whoever holds this role can read every Secret in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubectl-ownerrefs
  labels:
    app.kubernetes.io/part-of: kinship
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
