{{- $collect := eq .Values.collect.mode "stalled" }}
{{- if and $collect (not .Values.collect.resources) }}
{{- fail "collect.resources must name what collect.mode=stalled may delete" }}
{{- end }}
{{- $scope := include "ownerref-migrator.scope" . | fromYaml }}
{{- $resources := .Values.apiResources | default list }}
{{- $narrow := or .Values.apiGroups $resources }}
args:
  {{- range concat $scope.granted $scope.ungranted }}
  - --include={{ . }}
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
  {{- if or .Values.apiGroups (not $narrow) }}
  - apiGroups:
      {{- range .Values.apiGroups | default (list "*") }}
      - {{ eq . "core" | ternary "" . | quote }}
      {{- end }}
    resources: ["*"]
    verbs: [list, watch, patch, delete]
  {{- end }}
  {{- range $resources }}
  {{- $name := splitn "." 2 . }}
  - apiGroups: [{{ eq $name._1 "core" | ternary "" $name._1 | quote }}]
    resources: [{{ quote $name._0 }}]
    verbs: [list, watch, patch, delete]
  {{- end }}
  {{- if and $narrow .Values.ownerGroups }}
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
  {{- if not $narrow }}
  Its account can list Secrets. Set `apiGroups` to narrow its rights.
  {{- else if or (has "core" .Values.apiGroups) (has "core" .Values.ownerGroups) (has "secrets.core" $resources) }}
  Its account can list Secrets.
  {{- end }}
  {{- with $scope.ungranted }}
  The chart grants no rights on {{ join ", " . }}, which `include` names. Grant them yourself,
  or add to `apiGroups`.
  {{- end }}
  {{- if $collect }}
  It deletes what a stalled garbage collector leaves in: {{ join ", " .Values.collect.resources }}.
  {{- end }}
