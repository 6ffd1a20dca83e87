# Only a pod that runs needs its kubelet.
# Known fault: the ConfigMap is not listed, although it is deleted once the stuck pod is gone.
run: [impact pods --all -o wide]
objects:
  Node down: {status: {conditions: [{type: Ready, status: "False"}]}}
  Pod healthy:
  Pod on-node-that-is-down: {spec: {nodeName: down}}
  Pod on-node-that-is-gone: {spec: {nodeName: lost}}
  Pod finished: {spec: {nodeName: lost}, status: {phase: Succeeded}}
  Pod unscheduled: {spec: {nodeName: ""}}
  Pod without-grace-period: {spec: {nodeName: lost, terminationGracePeriodSeconds: 0}}
  ConfigMap of-stuck-pod: {owners: [Pod on-node-that-is-gone]}
