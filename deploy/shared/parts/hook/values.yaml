# Before the release is deleted, run a Job that removes what the controller has put in the cluster.
# Without it, run the `uninstall` command that the release's notes print.
uninstallHook: true
