# A claim owns the pod that uses it. If the pod is not collected in time, each waits for the other.
run: [impact pvc/data --cascade=foreground -o wide]
with: [database]
objects:
  PersistentVolumeClaim data:
  ConfigMap middle: {owners: [PersistentVolumeClaim data]}
  Pod db: {owners: [PersistentVolumeClaim data, ConfigMap middle]}
