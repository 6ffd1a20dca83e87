# A Deployment adopts its ReplicaSet again, but the other references of the restore are still lost.
run: [check]
objects:
  Widget a: {labels: {velero.io/restore-name: monday}}
  ConfigMap part: {labels: {velero.io/restore-name: monday}}
  Deployment web: {labels: {velero.io/restore-name: monday}}
  ReplicaSet web-1: {labels: {velero.io/restore-name: monday}, owners: [Deployment web]}
