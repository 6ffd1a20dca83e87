{{- $series := include "kinship.series" . }}
{{- $types := include "delete-guard.types" . | fromYaml }}
args:
  - --api-group=core,{{ join "," $types.groups }}
  {{- if $types.secrets }}
  - --secrets
  {{- end }}

# It reads the whole cluster even with `namespaces`, as a Kustomization can prune another namespace.
clusterRules:
  - apiGroups: [""]
    resources: {{ concat $types.core ($types.secrets | ternary (list "secrets") list) | toJson }}
    verbs: [list, watch]
  - apiGroups: {{ toJson $types.groups }}
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [kinship.dev]
    resources: [liensets]
    verbs: [list, watch, create, patch, delete]
clusterEvents: true

uninstall:
  takes: its LienSets along
  stays: its LienSets stay
  clusterRules:
    - apiGroups: [kinship.dev]
      resources: [liensets]
      verbs: [list, watch, delete]

alerts:
  - alert: KinshipDeleteGuardMissing
    expr: max(kinship_notes{ {{- $series -}} , reason="PolicyMissing"}) > 0
    for: 5m
    severity: critical
    summary: A policy or a binding of delete-guard is missing, so protected objects can be deleted.
  - alert: KinshipProtectionIncomplete
    expr: sum(kinship_notes{ {{- $series -}} , reason=~"OwnerUnreadable|Unforeseen"}) > 0
    for: 5m
    summary: A delete that would take a protected object along may be admitted.

notes: |
  To protect an object, and to see that it is:

    kubectl -n shop label pvc/data kinship.dev/protect=true
    kubectl delete namespace shop --dry-run=server

  In an emergency, this admits every delete until the next `helm upgrade`:

    kubectl delete validatingadmissionpolicybinding -l {{ include "delete-guard.selector" . }}
