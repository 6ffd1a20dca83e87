definitions:
  duration: { type: string, pattern: "^([0-9]+(ms|s|m|h|d))+$" }
  strings: { type: array, items: { type: string, minLength: 1 } }
  objects: { type: array, items: { type: object } }
  labels: { type: object, additionalProperties: { type: string } }
properties:
  global: { type: object } # Helm adds it to a subchart's values
  enabled: { type: boolean }
  dryRun: { type: boolean }
  createLease: { type: boolean }
  replicas: { type: integer, minimum: 0 }
  concurrency: { type: [integer, "null"], minimum: 1 }
  qps: { type: [number, "null"], minimum: 0 }
  burst: { type: [integer, "null"], minimum: 1 }
  maxDeletes: { type: [integer, "null"], minimum: 0 }
  log:
    properties:
      level: { enum: [error, warn, info, debug, trace] }
      format: { enum: [json, text] }
  extraArgs: { $ref: "#/definitions/strings" }
  extraEnv: { $ref: "#/definitions/objects" }
  extraVolumes: { $ref: "#/definitions/objects" }
  extraVolumeMounts: { $ref: "#/definitions/objects" }
  proxy:
    properties:
      https: { type: string }
      except: { $ref: "#/definitions/strings" }
  image:
    properties:
      repository: { type: string }
      tag: { type: string }
      digest: { type: string, pattern: "^(sha256:[0-9a-f]{64})?$" }
      pullPolicy: { enum: [Always, IfNotPresent, Never] }
  imagePullSecrets:
    type: array
    items: { properties: { name: { type: string } }, required: [name] }
  resources:
    properties:
      requests: { type: object }
      limits: { type: object }
  listenAddress: { type: string, minLength: 1 }
  serviceMonitor:
    properties:
      enabled: { type: boolean }
      interval: { $ref: "#/definitions/duration" }
      labels: { $ref: "#/definitions/labels" }
  alerts:
    properties:
      enabled: { type: boolean }
      labels: { $ref: "#/definitions/labels" }
  dashboard:
    properties:
      enabled: { type: boolean }
      labels: { $ref: "#/definitions/labels" }
  networkPolicy:
    properties:
      enabled: { type: boolean }
      metricsFrom: { $ref: "#/definitions/objects" }
      egress: { $ref: "#/definitions/objects" }
  fullnameOverride: { type: string, pattern: "^([a-z]([-a-z0-9]{0,50}[a-z0-9])?)?$" }
  podLabels: { $ref: "#/definitions/labels" }
  podAnnotations: { $ref: "#/definitions/labels" }
  serviceAccountAnnotations: { $ref: "#/definitions/labels" }
  priorityClassName: { type: string }
  nodeSelector: { $ref: "#/definitions/labels" }
  tolerations: { $ref: "#/definitions/objects" }
  affinity: { type: object }
  topologySpreadConstraints: { $ref: "#/definitions/objects" }
  podDisruptionBudget: { type: boolean }
  podSecurityContext: { type: object }
  securityContext: { type: object }
