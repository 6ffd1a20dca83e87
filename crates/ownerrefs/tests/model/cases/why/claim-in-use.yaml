# A claim was deleted under a running pod, and its volume would go with it.
# Known fault: the advice to delete the pod does not say that the volume and its data go too.
run: [why pvc/data]
with: [volume, database]
objects:
  PersistentVolumeClaim data: {deleted: 1h}
