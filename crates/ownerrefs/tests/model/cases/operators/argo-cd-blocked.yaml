# An Application needs its project, and may need a person to confirm.
run:
  - impact application/web -n gitops
  - why application/lost -n gitops
with: [argo-cd]
objects:
  ConfigMap page: {annotations: {argocd.argoproj.io/sync-options: Delete=confirm}}
  Application gitops/lost:
    deleted: 1h
    finalizers: [resources-finalizer.argocd.argoproj.io]
    spec: {project: removed, destination: {name: in-cluster}}
