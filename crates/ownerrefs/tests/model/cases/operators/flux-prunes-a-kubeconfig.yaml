# A Kustomization that is pruned with its kubeconfig may or may not read that in time.
run:
  - impact ks/apps -n gitops -o wide
with: [flux]
objects:
  Kustomization gitops/apps:
    status: {inventory: {entries: [{id: gitops_edge__Secret}, {id: gitops_edge_kustomize.toolkit.fluxcd.io_Kustomization}]}}
  Secret gitops/edge:
    labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: gitops}
  Kustomization gitops/edge:
    labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: gitops}
    finalizers: [finalizers.fluxcd.io]
    spec: {prune: true, kubeConfig: {secretRef: {name: edge}}}
    status: {inventory: {entries: [{id: _shop__Namespace}]}}
