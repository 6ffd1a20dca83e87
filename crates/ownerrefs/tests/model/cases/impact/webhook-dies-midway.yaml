# The order of the request decides whether the webhook still answers.
run:
  - impact svc/check cm/part validatingwebhookconfiguration/policy -n hooks
  - impact cm/part validatingwebhookconfiguration/policy svc/check -n hooks
with: [webhook, server]
objects:
  ConfigMap hooks/part:
