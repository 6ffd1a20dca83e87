# Only a value that the rules know means that nothing is pruned.
run:
  - impact ks/apps -n gitops --protect pvc
  - impact ks/odd ks/stale -n gitops --protect pvc
  - impact ks/remote -n gitops --protect pvc
  - impact ks/cut-off -n gitops
with: [flux, volume]
objects:
  Kustomization gitops/apps: {spec: {suspend: true}}
  Kustomization gitops/odd:
    finalizers: [finalizers.fluxcd.io]
    spec: {deletionPolicy: Sometimes}
    status: {inventory: {entries: [{id: _shop__Namespace}]}}
  Kustomization gitops/stale:
    finalizers: [finalizers.fluxcd.io]
    spec: {prune: true}
    status: {observedGeneration: 7, inventory: {entries: []}}
  Kustomization gitops/remote:
    finalizers: [finalizers.fluxcd.io]
    spec: {prune: true, kubeConfig: {secretRef: {name: edge}}}
    status: {inventory: {entries: [{id: _shop__Namespace}]}}
  Secret gitops/edge:
  Kustomization gitops/cut-off:
    finalizers: [finalizers.fluxcd.io]
    spec: {prune: true, kubeConfig: {secretRef: {name: removed}}}
    status: {inventory: {entries: [{id: _shop__Namespace}]}}
