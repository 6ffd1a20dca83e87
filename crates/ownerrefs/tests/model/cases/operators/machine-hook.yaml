# Only the hook of a KubeadmControlPlane is known to come off. A Machine does not make its Metal3Machine again.
run: [impact machine/node -n shop, impact machine/plane -n shop, impact metal3machine/node -n shop]
with: [metal3]
objects:
  Machine node: {annotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/backup: ""}}
  Metal3Machine node: {owners: [Machine node controls]}
  Machine plane:
    finalizers: [machine.cluster.x-k8s.io]
    annotations: {pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup: ""}
