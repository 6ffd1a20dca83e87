# Each owner above a stuck object names the object at the end of the chain.
run: [impact deploy/web --cascade=foreground -o wide]
objects:
  Deployment web:
  ReplicaSet web-1: {owners: [Deployment web blocks]}
  Pod web-1-a: {owners: [ReplicaSet web-1 blocks], spec: {nodeName: lost}}
  ConfigMap of-the-pod: {owners: [Pod web-1-a]}
