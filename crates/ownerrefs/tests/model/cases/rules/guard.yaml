# A guard stops the garbage collector, and no one else.
run:
  - impact metal3machine/m -o wide
  - impact metal3machine/m --cascade=foreground -o wide
  - impact bmh/host -o wide
with: [guard]
objects:
  Metal3Machine m:
  BareMetalHost host: {owners: [Metal3Machine m blocks]}
