# CAPM3 may write the machines too, and is not the controller of Kinship's finalizer.
run: [check]
with: [capm3]
objects:
  Metal3Machine node: {finalizers: [kinship.dev/bmh-ownerref, example.com/other]}
