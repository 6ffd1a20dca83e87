# A bound volume has the finalizer of a CSI provisioner that runs outside the cluster.
run: [why pv/pv-1]
with: [volume, database]
objects:
  PersistentVolume pv-1: {deleted: 1h, finalizers: [external-provisioner.volume.kubernetes.io/finalizer]}
