# Any custom resource may be guarded, but no built-in one.
run: [impact widget/root -o wide]
unread: [ValidatingAdmissionPolicy]
objects:
  Widget root:
  Widget custom: {owners: [Widget root]}
  ConfigMap built-in: {owners: [Widget root]}
