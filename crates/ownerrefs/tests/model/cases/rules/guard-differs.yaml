run: [impact metal3machine/m -o wide]
with: [guard]
objects:
  ValidatingAdmissionPolicy hosts: {spec: {validations: [{expression: "true"}]}}
  Metal3Machine m:
  BareMetalHost host: {owners: [Metal3Machine m]}
  Secret of-the-host: {owners: [BareMetalHost host]}
