run: [why]
with: [guard]
objects:
  Metal3Machine m: {deleted: 1h, finalizers: [foregroundDeletion]}
  BareMetalHost host: {owners: [Metal3Machine m blocks]}
