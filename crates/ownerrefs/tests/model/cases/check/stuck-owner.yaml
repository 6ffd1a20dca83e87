# An owner is not stuck while it is young, or while its dependent waits for a finalizer.
run: [check]
objects:
  Widget unblocked: {deleted: 1h, finalizers: [foregroundDeletion]}
  Widget idle: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap of-idle: {owners: [Widget idle blocks]}
  Widget patient: {deleted: 1h, finalizers: [foregroundDeletion]}
  ConfigMap of-patient: {owners: [Widget patient blocks], deleted: 1s, finalizers: [example.com/hold]}
  Widget young: {deleted: 1s, finalizers: [foregroundDeletion]}
  Widget young-and-hopeless: {deleted: 1s, finalizers: [foregroundDeletion]}
  ConfigMap broken: {owners: [Widget young-and-hopeless blocks apiVersion=example.com/v1alpha1]}
