# A host whose image has the host's finalizer can be cleaned in a terminating namespace.
run: [impact ns/shop]
with: [metal3]
objects:
  PreprovisioningImage rack-1:
    owners: [BareMetalHost rack-1]
    finalizers: [baremetalhost.metal3.io/preprovisioningImage]
