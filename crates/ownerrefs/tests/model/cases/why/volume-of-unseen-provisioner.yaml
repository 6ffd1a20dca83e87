# A bound volume has the finalizer of a CSI provisioner that runs outside the cluster.
# Known fault: the removal of the finalizer is offered for a volume that is in use.
run: [why pv/pv-1]
with: [volume, database]
objects:
  PersistentVolume pv-1: {deleted: 1h, finalizers: [external-provisioner.volume.kubernetes.io/finalizer]}
