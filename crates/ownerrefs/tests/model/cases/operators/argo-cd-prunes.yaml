# Argo CD goes by the annotation on the live object, even a copied one, and not by its status.
run:
  - impact application/web -n gitops --cascade=orphan -o wide
with: [argo-cd]
objects:
  ConfigMap unlisted: {annotations: {argocd.argoproj.io/tracking-id: "web:/ConfigMap:shop/unlisted"}}
  ConfigMap copy: {annotations: {argocd.argoproj.io/tracking-id: "web:/ConfigMap:shop/page"}}
  ConfigMap spared: {annotations: {argocd.argoproj.io/tracking-id: "web:/ConfigMap:shop/spared", argocd.argoproj.io/sync-options: Delete=false}}
