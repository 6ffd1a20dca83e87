# Flux deletes what is listed, still has its labels and is not exempt, with any propagation policy.
run:
  - impact ks/apps -n gitops
  - impact ks/apps -n gitops --protect pvc -o wide
  - impact ks/apps -n gitops --cascade=orphan -o name
  - tree ks/apps -n gitops
with: [flux, volume]
objects:
  Kustomization gitops/apps:
    status:
      inventory:
        entries: [{id: _shop__Namespace}, {id: gitops_exempt__ConfigMap}, {id: gitops_adopted__ConfigMap}, {id: gitops_gone__ConfigMap}]
  ConfigMap gitops/exempt:
    labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: gitops}
    annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
  ConfigMap gitops/adopted: {labels: {kustomize.toolkit.fluxcd.io/name: other, kustomize.toolkit.fluxcd.io/namespace: gitops}}
