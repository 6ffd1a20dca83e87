run: [impact ns/kube-system -o wide]
objects:
  ConfigMap kube-system/settings:
