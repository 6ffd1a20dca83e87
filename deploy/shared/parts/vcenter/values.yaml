vcenter:
  # Empty runs beside VM Operator, as a companion. A URL runs standalone.
  url: ""
  # A Secret in the release's namespace, with the keys `username` and `password`.
  credentialsSecret: ""
  # A ConfigMap there, with vCenter's authority as `ca.crt`; empty trusts the public roots.
  caConfigMap: ""
  # Do not verify vCenter's certificate.
  insecure: false
