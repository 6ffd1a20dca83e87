run: [impact pvc/data -o wide]
with: [volume, database]
objects:
  Pod db: {spec: {nodeName: ""}}
