# Kubernetes has a finalizer that the model does not list. `why` offers no removal, `impact` does
# not foresee it and does not call its controller gone, and a gate fails closed.
run: [why, impact cm/other, impact cm/other --protect secrets]
minor: 99
objects:
  ConfigMap group: {deleted: 1h, finalizers: [future.k8s.io/protection]}
  ConfigMap other: {finalizers: [future.k8s.io/protection]}
  Secret key:
