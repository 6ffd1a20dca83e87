# `service` needs `get` only on the Secrets named service-network-admin-kubeconfig. `external` reads
# the Secret that each HostedCluster's status names, so it needs every Secret in their namespaces.
guestRoute: service
# How long a NodePool must stay absent if the controller did not see it deleted.
grace: 5m
# Also delete a kubelet-config copy that is not labelled as a mirror, once it has no source.
deleteUnmirrored: false
# Also delete a live pool's mirror whose source has been away this long, such as 1h.
# That can roll the pool's nodes. Empty means never.
sourceGrace: ""

resources:
  requests: { cpu: 10m, memory: 64Mi }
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
