# There is no warning if the webhook's configuration is deleted too.
run:
  - impact svc/check -n hooks
  - impact deploy/check -n hooks
  - impact ns/hooks validatingwebhookconfiguration/policy
with: [webhook, server]
