run: [impact metal3machine/m -o wide]
with: [guard]
objects:
  ValidatingAdmissionPolicyBinding hosts: {spec: {matchResources: {objectSelector: {matchLabels: {keep: "true"}}}}}
  Metal3Machine m:
  BareMetalHost selected: {owners: [Metal3Machine m], labels: {keep: "true"}}
  BareMetalHost other: {owners: [Metal3Machine m]}
