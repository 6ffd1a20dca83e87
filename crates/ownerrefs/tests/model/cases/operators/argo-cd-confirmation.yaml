# The status asks for a confirmation of an object with Prune=confirm too, and an old approval is none.
run:
  - impact application/web -n gitops
with: [argo-cd]
objects:
  Application gitops/web:
    annotations: {argocd.argoproj.io/deletion-approved: "2020-01-01T00:00:00Z"}
    status: {resources: [{kind: ConfigMap, namespace: shop, name: page, requiresDeletionConfirmation: true}]}
