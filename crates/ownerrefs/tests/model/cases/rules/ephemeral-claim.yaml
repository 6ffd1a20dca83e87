# A pod holds the claim of an ephemeral volume only until it has stopped.
run: [impact pod/job --cascade=foreground -o wide]
objects:
  Pod job: {spec: {volumes: [{name: scratch, ephemeral: {}}]}}
  PersistentVolumeClaim job-scratch: {owners: [Pod job blocks]}
