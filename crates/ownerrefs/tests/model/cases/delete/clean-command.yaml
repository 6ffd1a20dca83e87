# A refusal prints the command that makes the delete clean, with the same --cascade.
run:
  - delete -n shop cm/settings
  - delete -n shop pod/web-1-a --cascade=foreground
objects:
  ConfigMap settings:
  Deployment web: {spec: {template: {spec: {volumes: [{name: v, configMap: {name: settings}}]}}}}
  ReplicaSet web-1: {owners: [Deployment web controls blocks]}
  Pod web-1-a: {owners: [ReplicaSet web-1 controls blocks]}
