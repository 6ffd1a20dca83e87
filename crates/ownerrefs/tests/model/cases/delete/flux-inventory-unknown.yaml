# What this Kustomization would prune cannot be told, so it is not deleted before Flux unasked.
run: [delete ns/flux-system --yes]
with: [flux-system]
objects:
  Kustomization flux-system/flux-system: {spec: {suspend: true}}
  Kustomization flux-system/apps: {spec: {deletionPolicy: Novel}}
