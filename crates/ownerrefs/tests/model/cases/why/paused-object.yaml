# The value "false" pauses only in the annotations of Cluster API and Metal3.
run: [why -A]
with: [operator]
objects:
  Widget by-spec: {deleted: 1h, finalizers: [example.com/widget], spec: {paused: true}}
  Widget by-annotation: {deleted: 1h, finalizers: [example.com/widget], annotations: {example.com/paused: "true"}}
  Widget by-both: {deleted: 1h, finalizers: [example.com/widget], annotations: {cluster.x-k8s.io/paused: "false"}, spec: {paused: true}}
  Widget not-paused: {deleted: 1h, finalizers: [example.com/widget], annotations: {example.com/paused: "false"}}
