# Kubernetes has a finalizer that the model does not list.
run: [why]
objects:
  ConfigMap group: {deleted: 1h, finalizers: [scheduling.k8s.io/podgroup-protection]}
