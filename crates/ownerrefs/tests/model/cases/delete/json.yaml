# The JSON has the stages where the order matters, and what they take beyond a plain delete.
run: [impact ns/flux-system -o json]
with: [flux-system]
objects:
  Kustomization flux-system/flux-system: {status: {inventory: {entries: []}}}
