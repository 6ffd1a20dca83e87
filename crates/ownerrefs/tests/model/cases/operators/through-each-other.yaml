# A Kustomization lists an Application, which tracks a Cluster.
run:
  - impact ks/apps -n gitops -o wide
with: [flux, argo-cd, metal3]
objects:
  Kustomization gitops/apps: {status: {inventory: {entries: [{id: gitops_web_argoproj.io_Application}]}}}
  Application gitops/web:
    labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: gitops}
  Cluster edge: {annotations: {argocd.argoproj.io/tracking-id: "web:cluster.x-k8s.io/Cluster:shop/edge"}}
