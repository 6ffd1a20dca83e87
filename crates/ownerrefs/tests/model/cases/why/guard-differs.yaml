run: [why]
with: [guard]
objects:
  ValidatingAdmissionPolicy hosts: {spec: {validations: [{expression: "true"}]}}
  Metal3Machine m: {deleted: 1h, finalizers: [foregroundDeletion]}
  BareMetalHost host: {owners: [Metal3Machine m blocks]}
