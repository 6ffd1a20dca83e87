# Only the controller's flags say whether create-update keeps the Applications.
run:
  - impact applicationset/keeps -n gitops -o wide
  - impact applicationset/reversed -n gitops --cascade=orphan -o wide
with: [argo-cd]
objects:
  ApplicationSet gitops/keeps:
    finalizers: [resources-finalizer.argocd.argoproj.io]
    spec: {syncPolicy: {applicationsSync: create-update}}
  Application gitops/web: {owners: [ApplicationSet gitops/keeps]}
  ApplicationSet gitops/reversed:
    finalizers: [resources-finalizer.argocd.argoproj.io]
    spec: {strategy: {type: RollingSync, deletionOrder: Reverse}}
  Application gitops/step: {owners: [ApplicationSet gitops/reversed]}
  Deployment ops/argocd-applicationset-controller: {spec: {template: {spec: {serviceAccountName: sets}}}}
  ClusterRoleBinding sets:
    roleRef: {kind: ClusterRole, name: argocd-application-controller}
    subjects: [{kind: ServiceAccount, namespace: ops, name: sets}]
