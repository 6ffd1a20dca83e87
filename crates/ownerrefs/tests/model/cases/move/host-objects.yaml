# What belongs to a host by a reference or by its name must move with it, also with a spare host.
run: [preflight --move]
with: [cluster-api]
objects:
  CustomResourceDefinition hostfirmwaresettings.metal3.io: {labels: {clusterctl.cluster.x-k8s.io: ""}}
  BareMetalHost used: {owners: [Machine edge-1]}
  HardwareData used: {owners: [BareMetalHost used]}
  HostFirmwareSettings used:
  BareMetalHost spare-that-moves: {labels: {clusterctl.cluster.x-k8s.io/move-hierarchy: ""}}
  HardwareData spare-that-moves: {owners: [BareMetalHost spare-that-moves]}
  BareMetalHost spare-that-stays:
  HardwareData spare-that-stays: {owners: [BareMetalHost spare-that-stays]}
  FirmwareSchema of-both: {owners: [HostFirmwareSettings used, BareMetalHost spare-that-stays]}
