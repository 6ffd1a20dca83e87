# Dependents go with their owners, level by level. One living owner keeps an object.
run: [impact widget/root -o wide]
objects:
  Widget root:
  Widget other:
  ConfigMap child: {owners: [Widget root]}
  ConfigMap grandchild: {owners: [ConfigMap child]}
  ConfigMap shared: {owners: [Widget root, Widget other]}
  ConfigMap unrelated:
