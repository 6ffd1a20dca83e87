# Deleting the Kustomizations before Flux would prune the applications.
run: [delete ns/flux-system --yes, delete ns/shop --yes]
with: [flux-system]
