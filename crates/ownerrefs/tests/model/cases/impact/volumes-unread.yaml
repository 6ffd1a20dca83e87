run:
  - impact pvc/data
with: [volume]
unread: [PersistentVolume]
objects: {}
