# The finalizer of the object that an Application waits for was only applied by Argo CD.
run:
  - why application/web -n gitops
with: [argo-cd]
objects:
  Application gitops/web: {deleted: 1h}
  ConfigMap page: {deleted: 1h, finalizers: [example.com/hold], finalizersBy: argocd-controller}
