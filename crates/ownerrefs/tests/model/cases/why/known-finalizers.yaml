# For these finalizers, the answer says what their removal loses.
run: [why]
objects:
  BareMetalHost host: {deleted: 1h, finalizers: [baremetalhost.metal3.io]}
  Metal3Machine machine: {deleted: 1h, finalizers: [kinship.dev/bmh-ownerref]}
  Widget options: {deleted: 1h, finalizers: [kinship.dev/guestoptions-gc]}
  Gadget request: {deleted: 1h, finalizers: [kinship.dev/publish-controller]}
