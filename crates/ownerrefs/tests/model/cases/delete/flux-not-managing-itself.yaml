# The stages are clean here, so only TakesMore stands in the way.
run:
  - delete ns/flux-system --yes
  - delete ns/flux-system --yes --accept=TakesMore=shop
  - delete ns/flux-system --yes --accept=TakesMore
with: [flux-system]
objects:
  Kustomization flux-system/flux-system: {status: {inventory: {entries: []}}}
