# `fix --collect` leaves a guarded object alone, so it is not advised. An ignored one is not reported.
run: [check]
with: [guard]
objects:
  BareMetalHost guarded: {owners: [Widget gone]}
  ConfigMap ignored: {owners: [Widget gone], annotations: {kinship.dev/ignore: "true"}}
