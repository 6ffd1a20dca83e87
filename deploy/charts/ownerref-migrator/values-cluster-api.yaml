# Looks after Cluster API and its providers, with their Secrets, and nothing else in the cluster.
# The chart's default scope takes these API groups too.
apiGroups: &groups
  - cluster.x-k8s.io
  - addons.cluster.x-k8s.io
  - bootstrap.cluster.x-k8s.io
  - controlplane.cluster.x-k8s.io
  - infrastructure.cluster.x-k8s.io
  - ipam.cluster.x-k8s.io
  - operator.cluster.x-k8s.io
  - runtime.cluster.x-k8s.io
  - vmware.infrastructure.cluster.x-k8s.io
  - metal3.io
  - ipam.metal3.io
# A cluster's certificate authorities, kubeconfig and bootstrap data are Secrets, and a
# ClusterResourceSet owns ConfigMaps and Secrets. This lets the account read every Secret; set
# `namespaces` to hold it to those of your Clusters.
apiResources: [secrets.core, configmaps.core]
# Other Secrets and ConfigMaps have owners that the account may not read.
ownerGroups: *groups
