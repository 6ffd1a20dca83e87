run: [impact pvc/data -o wide]
with: [volume]
objects:
  PersistentVolume pv-1: {spec: {persistentVolumeReclaimPolicy: Retain}}
