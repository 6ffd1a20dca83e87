# Optional references, what Kubernetes makes again, and a class that only bound claims name give no warning.
run:
  - impact secret/key cm/settings sa/runner priorityclass/urgent sc/fast csidriver/disk.example.com -o wide
  - impact cm/optional cm/kube-root-ca.crt sc/old
with: [volume]
objects:
  StatefulSet db:
    spec:
      volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: fast}}]
      template:
        spec:
          serviceAccountName: runner
          priorityClassName: urgent
          containers: [{envFrom: [{secretRef: {name: key}}, {configMapRef: {name: optional, optional: true}}]}]
          volumes: [{name: a, configMap: {name: kube-root-ca.crt}}]
  CronJob report: {spec: {jobTemplate: {spec: {template: {spec: {volumes: [{name: a, configMap: {name: settings}}]}}}}}}
  PersistentVolumeClaim data: {spec: {storageClassName: old}}
  Secret key:
  ConfigMap settings:
  ConfigMap optional:
  ConfigMap kube-root-ca.crt:
  ServiceAccount runner:
  PriorityClass urgent:
  StorageClass fast:
  StorageClass old:
  CSIDriver disk.example.com:
