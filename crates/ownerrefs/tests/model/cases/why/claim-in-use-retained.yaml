# A finished pod holds a claim too. The volume is retained.
run: [why pvc/data]
with: [volume, database]
objects:
  PersistentVolumeClaim data: {deleted: 1h}
  PersistentVolume pv-1: {spec: {persistentVolumeReclaimPolicy: Retain}}
  Pod db: {status: {phase: Succeeded}}
