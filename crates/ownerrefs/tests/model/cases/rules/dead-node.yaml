# Only a pod that runs needs its kubelet. What goes once a stuck pod is gone is announced, and protected.
run:
  - impact pods --all -o wide
  - impact pod/on-node-that-is-gone -n shop --protect secret
objects:
  Node down: {status: {conditions: [{type: Ready, status: "False"}]}}
  Pod healthy:
  Pod on-node-that-is-down: {spec: {nodeName: down}}
  Pod on-node-that-is-gone: {spec: {nodeName: lost}}
  Pod finished: {spec: {nodeName: lost}, status: {phase: Succeeded}}
  Pod unscheduled: {spec: {nodeName: ""}}
  Pod without-grace-period: {spec: {nodeName: lost, terminationGracePeriodSeconds: 0}}
  ConfigMap of-stuck-pod: {owners: [Pod on-node-that-is-gone]}
  Secret further-down: {owners: [ConfigMap of-stuck-pod]}
