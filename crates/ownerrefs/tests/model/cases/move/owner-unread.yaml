run: [preflight --move]
with: [cluster-api]
unread: [Machine]
objects:
  Secret bootstrap: {owners: [Machine edge-1]}
