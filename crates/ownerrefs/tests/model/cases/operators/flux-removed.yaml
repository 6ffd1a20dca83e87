# The advice to delete a Kustomization first names what that prunes.
run:
  - impact ns/ops
with: [flux, volume]
objects: {}
