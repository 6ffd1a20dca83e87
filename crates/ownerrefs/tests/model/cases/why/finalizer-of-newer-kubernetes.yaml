# Kubernetes has a finalizer that the model does not list.
# Known fault: the removal of one of Kubernetes' own finalizers is offered.
run: [why]
objects:
  ConfigMap group: {deleted: 1h, finalizers: [scheduling.k8s.io/podgroup-protection]}
