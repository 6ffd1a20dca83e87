# Nothing can delete a volume that has neither a CSI driver nor a provisioner.
run:
  - impact pvc/wiped -o wide
  - impact pvc/static -o wide
objects:
  PersistentVolumeClaim wiped: {spec: {volumeName: wiped}}
  PersistentVolume wiped:
    spec: {persistentVolumeReclaimPolicy: Recycle, nfs: {}, claimRef: {namespace: shop, name: wiped}}
    status: {phase: Bound}
  PersistentVolumeClaim static: {spec: {volumeName: static}}
  PersistentVolume static:
    spec: {persistentVolumeReclaimPolicy: Delete, nfs: {}, claimRef: {namespace: shop, name: static}}
    status: {phase: Bound}
