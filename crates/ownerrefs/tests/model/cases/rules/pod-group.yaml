# From 1.36 on, a PodGroup stays while one of its pods runs, which is not checked. The model reads
# only the finalizer, so a ConfigMap stands in for the PodGroup.
run: [impact cm/training]
objects:
  ConfigMap training: {finalizers: [scheduling.k8s.io/podgroup-protection]}
