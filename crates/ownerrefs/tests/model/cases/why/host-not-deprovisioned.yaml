run: [why]
objects:
  Metal3Machine m: {deleted: 1h, finalizers: [kinship.dev/bmh-ownerref], annotations: {kinship.dev/bmh-ownerref-hosts: "failing,new"}}
  BareMetalHost failing:
    spec: {consumerRef: {name: m}}
    status: {provisioning: {state: deprovisioning}, errorMessage: the BMC does not answer}
  BareMetalHost new: {spec: {consumerRef: {name: m}}}
