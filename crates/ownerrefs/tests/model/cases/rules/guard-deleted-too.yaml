run: [impact metal3machine/m validatingadmissionpolicy/hosts -o wide]
with: [guard]
objects:
  Metal3Machine m:
  BareMetalHost host: {owners: [Metal3Machine m]}
