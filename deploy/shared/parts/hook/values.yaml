# Before the release is deleted, run a Job that takes its finalizers and references off your objects.
# Without it, run the `uninstall` command that the release's notes print.
uninstallHook: true
