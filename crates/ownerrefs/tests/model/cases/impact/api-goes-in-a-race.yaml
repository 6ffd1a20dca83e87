# No namespace can be emptied once the API has lost its server.
run: [impact ns/shop ns/hooks]
with: [server]
objects:
  APIService v1beta1.metrics.k8s.io:
    spec: {group: metrics.k8s.io, version: v1beta1, service: {namespace: hooks, name: check}}
  ConfigMap part:
