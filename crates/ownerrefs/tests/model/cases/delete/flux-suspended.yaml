# With the advice of the case `flux` followed, Flux goes and the applications stay.
run: [delete ns/flux-system --yes]
with: [flux-system]
objects:
  Kustomization flux-system/flux-system: {spec: {suspend: true}}
  Kustomization flux-system/apps: {spec: {suspend: true}}
