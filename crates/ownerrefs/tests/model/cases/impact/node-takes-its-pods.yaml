run:
  - impact node/node-1 --protect pvc -o wide
objects:
  Pod worker: {spec: {volumes: [{name: scratch, ephemeral: {}}]}}
  PersistentVolumeClaim worker-scratch: {owners: [Pod worker]}
