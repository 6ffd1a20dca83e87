# Some come off by themselves. Others stay while the object is in use, which is not checked.
run: [impact svc/front -o wide, impact volumeattributesclass/fast -o wide]
objects:
  Service front: {finalizers: [service.kubernetes.io/load-balancer-cleanup]}
  VolumeAttributesClass fast: {finalizers: [kubernetes.io/vac-protection]}
