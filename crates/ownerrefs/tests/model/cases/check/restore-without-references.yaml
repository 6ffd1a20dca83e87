run: [check]
objects:
  Widget a: {labels: {velero.io/restore-name: monday}}
  ConfigMap part: {labels: {velero.io/restore-name: monday}}
