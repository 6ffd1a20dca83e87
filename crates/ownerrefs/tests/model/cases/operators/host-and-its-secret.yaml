# A host and its BMC Secret do not excuse each other when their operator is down.
run: [why bmh/rack-1 -n shop]
with: [metal3]
objects:
  BareMetalHost rack-1: {deleted: 1h, spec: {bmc: {credentialsName: bmc}}}
  Secret bmc: {owners: [BareMetalHost rack-1], finalizers: [baremetalhost.metal3.io/secret], deleted: 1h}
  Deployment ops/baremetal-operator: {spec: {replicas: 0}}
