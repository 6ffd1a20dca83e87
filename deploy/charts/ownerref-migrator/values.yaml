# Grant rights in exactly these API groups, and watch only them. The core group is `core`.
# ["*"] lets it list, watch, patch and delete everything, Secrets too. If the values name no scope at
# all, it covers Cluster API and its usual providers, Metal3, HyperShift, VM Operator and ConfigMaps.
apiGroups: []
# The same for single resources, as resource.group ("secrets.core").
apiResources: []
# Globs on resource.group, such as "*.cluster.x-k8s.io", that pick among what is granted.
include: []
exclude: []
# Rewrite only references to owners in these groups; with `apiGroups`, also grants list in them.
ownerGroups: []
# With `namespaces`: the cluster-scoped owners that it may list, as resource.group ("nodes.core").
clusterOwners: []
# `broken` leaves alone every reference that still resolves, and `force` does not wait for an operator that uses the older version. Empty means the controller's default.
rewrite: ""
# How often to count the cluster's findings for the metrics. Empty means the controller's default.
auditInterval: ""

collect:
  # `stalled` deletes what a stuck garbage collector should have. Quote "off": YAML reads it as false.
  mode: "off"
  # Globs on resource.group. It deletes in no others.
  resources: []
  # How long the owners must have been gone. Empty means the controller's default.
  grace: ""

# Have the API server refuse this account every change but one to owner references.
admissionPolicy: true

resources:
  requests: { cpu: 10m, memory: 48Mi }
  limits: { memory: 256Mi }

# The rest is copied from deploy/shared/parts by `cargo xtask charts`.

# Work only in these namespaces, with a Role in each; empty means all, with a ClusterRole.
namespaces: []
# Work only on what this label selector picks. The scopes of two releases must not overlap.
selector: ""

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
