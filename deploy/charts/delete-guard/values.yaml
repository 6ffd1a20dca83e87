# deny refuses a delete that would take a protected object. warn lets it go ahead, with a warning.
mode: deny
# The label counts only in these namespaces, and on cluster-scoped objects; empty means everywhere.
namespaces: []
# The API groups of your own operators. The controller reads these beside Kubernetes' own and those
# of the operators that Kinship knows. `core` or `*` also lets it list Secrets.
apiGroups: []

resources:
  requests: { cpu: 10m, memory: 64Mi }
  limits: { memory: 512Mi }

# The rest is copied from deploy/shared/parts by `cargo xtask charts`.

# Before the release is deleted, run a Job that removes what the controller has put in the cluster.
# Without it, run the `uninstall` command that the release's notes print.
uninstallHook: true

# Only a parent chart reads this, through `condition: <chart>.enabled` in its dependencies.
enabled: true
# Log and count the writes, and send none. Runs one replica, whose account can only read.
dryRun: false
# One replica leads; the others stand by.
replicas: 2
# Ship the leader's Lease, so that it goes with the release. Otherwise the controller creates it.
# Argo CD 3 ignores Leases, and warns of one that a chart ships.
createLease: true

# null leaves each of these at the controller's default.
concurrency: null
qps: null # writes a second
burst: null
maxDeletes: null # in ten minutes

log:
  level: info
  format: json # or text
# More flags for `run`, each as --flag=value.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
proxy:
  https: ""
  # Hosts to reach directly. The API server is always one.
  except: []

image:
  # Empty means localhost/kinship/<chart>, the name in the archive from `cargo xtask image`.
  repository: ""
  # Empty means the chart's appVersion. A digest overrides the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Use "[::]" in a cluster with only IPv6.
listenAddress: 0.0.0.0
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
# A PrometheusRule. It reads the series that the ServiceMonitor collects.
alerts:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar. One dashboard shows every release, so enable it once.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
networkPolicy:
  enabled: false
  # Peers that may read the metrics port; empty lets in any.
  metricsFrom: []
  # Egress rules; empty leaves egress open. They must let the controller reach the API server.
  egress: []

fullnameOverride: ""
podLabels: {}
podAnnotations: {}
serviceAccountAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty prefers a different node and zone for each replica.
topologySpreadConstraints: []
podDisruptionBudget: true
# No user ID is set, so the image's own or OpenShift's applies.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
