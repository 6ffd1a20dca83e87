run: [why]
objects:
  PersistentVolumeClaim unused: {deleted: 1h}
