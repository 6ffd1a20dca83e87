# A host goes before its namespace, where its operator would fail to make its settings again and back off.
run: [delete ns/shop --yes --accept=HostDeprovisioned]
with: [metal3]
objects:
  HostFirmwareSettings rack-1: {owners: [BareMetalHost rack-1]}
