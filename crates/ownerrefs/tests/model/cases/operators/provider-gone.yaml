# Cluster API's own manager may write a provider's types, and is not their controller.
run:
  - impact metal3machine/node -n shop
with: [metal3]
objects:
  ClusterRoleBinding capm3-controller-manager: {subjects: []}
