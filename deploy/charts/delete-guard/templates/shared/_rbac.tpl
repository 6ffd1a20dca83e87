{{/*
One role and its binding. Takes root, account, name, rules, annotations, and a namespace, which is
empty for a ClusterRole. Under dryRun only the verbs that read are granted.
*/}}
{{- define "kinship.role" -}}
{{- $rules := list }}
{{- range .rules }}
  {{- $verbs := list }}
  {{- range .verbs }}
    {{- if or (not $.root.Values.dryRun) (has . (list "get" "list" "watch")) }}
      {{- $verbs = append $verbs . }}
    {{- end }}
  {{- end }}
  {{- if $verbs }}
    {{- $rules = append $rules (set (omit . "verbs") "verbs" $verbs) }}
  {{- end }}
{{- end }}
{{- if $rules }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "kinship.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
{{- end }}

{{/*
An account with its roles. Takes root, account, annotations, `rights` (the rules, clusterRules and
clusterEvents of controller.yaml) and `home`, the rules for the release's own namespace.
*/}}
{{- define "kinship.account" -}}
{{- $events := dict "apiGroups" (list "events.k8s.io") "resources" (list "events") "verbs" (list "create") }}
{{- $scoped := append (.rights.rules | default list) $events }}
{{- $cluster := .rights.clusterRules | default list }}
{{- $byNamespace := dict }}
{{- range .root.Values.namespaces }}
  {{- $_ := set $byNamespace . $scoped }}
{{- else }}
  {{- $cluster = concat $scoped $cluster }}
{{- end }}
{{- if and $byNamespace .rights.clusterEvents (not (hasKey $byNamespace "default")) }}
  {{- $_ := set $byNamespace "default" (list $events) }}
{{- end }}
{{- $home := .root.Release.Namespace }}
{{- $_ := set $byNamespace $home (concat (get $byNamespace $home | default list) .home) }}
{{- $role := dict "root" .root "account" .account "annotations" .annotations "name" (printf "%s.%s" .account $home) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .account }}
  namespace: {{ $home | quote }}
  labels:
    {{- include "kinship.labels" .root | nindent 4 }}
  {{- with merge (dict) .annotations .root.Values.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- /*
Argo CD 3.3 never finishes a deletion whose hook is cluster-scoped. So a hook's ClusterRole is an
ordinary part of the release, under a name that the remains of a failed hook cannot have.
*/}}
{{- $wide := dict "root" .root "account" .account "rules" $cluster "name" $role.name }}
{{- if .annotations }}{{ $_ := set $wide "name" (printf "%s.hook" $role.name) }}{{ end }}
{{- include "kinship.role" $wide }}
{{- range $namespace, $rules := $byNamespace }}
{{- include "kinship.role" (set (set $role "rules" $rules) "namespace" $namespace) }}
{{- end }}
{{- end }}
