# The last sync wave goes first, and the others stay while it hangs.
run:
  - impact application/web -n gitops -o wide
with: [argo-cd]
objects:
  PersistentVolumeClaim data:
    finalizers: [kubernetes.io/pvc-protection]
    annotations: {argocd.argoproj.io/tracking-id: "web:/PersistentVolumeClaim:shop/data", argocd.argoproj.io/sync-wave: "1"}
  Secret last:
    annotations: {argocd.argoproj.io/tracking-id: "web:/Secret:shop/last", argocd.argoproj.io/sync-wave: "2"}
  Pod user: {spec: {nodeName: worker, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
