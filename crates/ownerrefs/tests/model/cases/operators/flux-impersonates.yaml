# Flux prunes nothing without the account that it impersonates, and hangs if that loses its rights.
run:
  - impact ks/apps -n gitops
  - impact ks/team -n team -o wide
  - impact ns/team -o wide
  - impact rolebinding/tenant ks/team -n team -o wide
with: [flux]
objects:
  Kustomization gitops/apps: {spec: {serviceAccountName: removed}}
  Kustomization team/team:
    finalizers: [finalizers.fluxcd.io]
    spec: {prune: true, serviceAccountName: tenant}
    status: {inventory: {entries: [{id: shop_page__ConfigMap}]}}
  ConfigMap page:
    labels: {kustomize.toolkit.fluxcd.io/name: team, kustomize.toolkit.fluxcd.io/namespace: team}
  ServiceAccount team/tenant:
  RoleBinding team/tenant:
    roleRef: {kind: ClusterRole, name: admin}
    subjects: [{kind: ServiceAccount, namespace: team, name: tenant}]
