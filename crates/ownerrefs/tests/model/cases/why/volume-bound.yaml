# A volume waits for its claim, which will then wait for its pod.
run: [why pv/pv-1]
with: [volume, database]
objects:
  PersistentVolume pv-1: {deleted: 1h}
