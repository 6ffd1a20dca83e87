run:
  - check -n other -o name
  - check -l app=web -o name
  - check --include=secrets -o name
  - check --owner-group=apps -o name
objects:
  ConfigMap other/by-namespace: {owners: [Widget gone]}
  ConfigMap by-label: {owners: [Widget gone], labels: {app: web}}
  Secret by-type: {owners: [Widget gone]}
  ConfigMap by-owner: {owners: [Deployment gone]}
