run:
  - impact cm -l app=web -o name
  - impact cm/a cm/missing --ignore-not-found -o name
  - impact cm/missing
  - impact cm -l app=none
  - impact widget/root --exclude=secrets
objects:
  Widget root:
  ConfigMap a: {labels: {app: web}, owners: [Widget root]}
  ConfigMap b:
  Secret left-out: {owners: [Widget root]}
