run: [preflight --move -n other]
with: [cluster-api]
objects:
  ConfigMap other/settings:
