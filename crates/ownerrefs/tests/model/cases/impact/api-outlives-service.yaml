run: [impact ns/hooks]
with: [server]
objects:
  APIService v1beta1.metrics.k8s.io:
    spec: {group: metrics.k8s.io, version: v1beta1, service: {namespace: hooks, name: check}}
