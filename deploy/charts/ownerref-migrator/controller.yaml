{{- $collect := eq .Values.collect.mode "stalled" }}
{{- if and $collect (not .Values.collect.resources) }}
{{- fail "collect.resources must name what collect.mode=stalled may delete" }}
{{- end }}
args:
  {{- range .Values.include }}
  - --include={{ . }}
  {{- else }}
  {{- range .Values.apiGroups }}
  - --include=*.{{ . }}
  {{- end }}
  {{- end }}
  {{- range .Values.exclude }}
  - --exclude={{ . }}
  {{- end }}
  {{- range .Values.ownerGroups }}
  - --owner-group={{ . }}
  {{- end }}
  {{- with .Values.rewrite }}
  - --rewrite={{ . }}
  {{- end }}
  {{- with .Values.auditInterval }}
  - --audit-interval={{ . }}
  {{- end }}
  {{- if $collect }}
  - --collect=stalled
  {{- range .Values.collect.resources }}
  - --collect-resources={{ . }}
  {{- end }}
  {{- with .Values.collect.grace }}
  - --grace={{ . }}
  {{- end }}
  {{- end }}

# No `get`: on "*" it would take in pods/exec and nodes/proxy. A live read is a list by name.
# `delete` is what OwnerReferencesPermissionEnforcement asks of whoever changes a reference.
rules:
  - apiGroups:
      {{- range .Values.apiGroups | default (list "*") }}
      - {{ eq . "core" | ternary "" . | quote }}
      {{- end }}
    resources: ["*"]
    verbs: [list, watch, patch, delete]
  {{- if and .Values.apiGroups .Values.ownerGroups }}
  - apiGroups:
      {{- range .Values.ownerGroups }}
      - {{ eq . "core" | ternary "" . | quote }}
      {{- end }}
    resources: ["*"]
    verbs: [list]
  {{- end }}

clusterRules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  {{- range .Values.clusterOwners }}
  {{- $name := splitn "." 2 . }}
  - apiGroups: [{{ eq $name._1 "core" | ternary "" $name._1 | quote }}]
    resources: [{{ quote $name._0 }}]
    verbs: [list]
  {{- end }}
  {{- if $collect }}
  # It deletes nothing that a policy labelled kinship.dev/guard protects.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    verbs: [list]
  {{- end }}

{{- $series := include "kinship.series" . }}
# Longer than the usual audit interval, so that two audits have to agree.
alerts:
  - alert: KinshipOwnershipErrors
    expr: sum(kinship_findings{ {{- $series -}} , finding!~"stale-version|duplicate|cycle|stuck-terminating"}) > 0
    for: 45m
    summary: Some owner references are broken, or a foreground deletion is stuck.
  - alert: KinshipAuditIncomplete
    expr: max(kinship_audit_unseen{ {{- $series -}} } and kinship_leader == 1) > 0
    for: 45m
    summary: The audit could not read everything, so it may have missed errors.

notes: |
  {{- if or (not .Values.apiGroups) (has "core" .Values.apiGroups) }}
  Its account can list Secrets. Set `apiGroups` to narrow its rights.
  {{- end }}
  {{- if $collect }}
  It deletes what a stalled garbage collector leaves in: {{ join ", " .Values.collect.resources }}.
  {{- end }}
