properties:
  vcenter:
    properties:
      url: { type: string, pattern: "^(https://.+)?$" }
      credentialsSecret: { type: string }
      caConfigMap: { type: string }
      insecure: { type: boolean }
