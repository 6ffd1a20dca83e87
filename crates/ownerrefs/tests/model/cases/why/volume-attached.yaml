run:
  - why pv/disk
objects:
  Namespace shop:
  PersistentVolume disk: {deleted: 1h, finalizers: [external-attacher/disk-example-com], status: {phase: Released}}
  VolumeAttachment csi-7f3a:
    spec: {source: {persistentVolumeName: disk}}
    status: {detachError: {message: the node does not answer}}
