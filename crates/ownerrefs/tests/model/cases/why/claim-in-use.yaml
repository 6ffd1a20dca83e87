# A claim was deleted under a running pod, and its volume would go with it.
run: [why pvc/data]
with: [volume, database]
objects:
  PersistentVolumeClaim data: {deleted: 1h}
