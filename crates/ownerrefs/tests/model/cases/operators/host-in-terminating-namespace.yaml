run:
  - why bmh/rack-1 -n shop
with: [metal3]
objects:
  Namespace shop: {deleted: 1h}
  BareMetalHost rack-1: {deleted: 1h, status: {provisioning: {state: deprovisioning}}}
  PreprovisioningImage other/spare:
