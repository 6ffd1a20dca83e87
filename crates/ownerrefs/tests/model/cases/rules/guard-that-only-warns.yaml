run: [impact metal3machine/m -o wide]
with: [guard]
objects:
  ValidatingAdmissionPolicyBinding hosts: {spec: {validationActions: [Warn]}}
  Metal3Machine m:
  BareMetalHost host: {owners: [Metal3Machine m]}
