{{/* Names the release's objects and its Lease. Leaves room for "-uninstall" in a Job's name. */}}
{{- define "kinship.fullname" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- if gt (len $name) 52 }}{{ $name = printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 8) }}{{ end -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" -}}
{{- end }}

{{/* Names what lies outside the release's namespace. */}}
{{- define "kinship.clusterName" -}}
{{ include "kinship.fullname" . }}.{{ .Release.Namespace }}
{{- end }}

{{/* The controller's account, as admission sees it. */}}
{{- define "kinship.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "kinship.fullname" . }}
{{- end }}

{{- define "kinship.instanceLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kinship.selectorLabels" -}}
{{ include "kinship.instanceLabels" . }}
app.kubernetes.io/component: controller
{{- end }}

{{- define "kinship.labels" -}}
{{ include "kinship.instanceLabels" . }}
app.kubernetes.io/part-of: kinship
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The name, namespace and labels of most objects. The labels come last, so more can follow. */}}
{{- define "kinship.metadata" -}}
name: {{ include "kinship.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kinship.labels" . | nindent 2 }}
{{- end }}

{{/* Annotations for an object that outlives its release under Helm, Argo CD and Flux. */}}
{{- define "kinship.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/* The label matchers of this release's series, for alert rules. */}}
{{- define "kinship.series" -}}
namespace="{{ .Release.Namespace }}", job="{{ include "kinship.fullname" . }}"
{{- end }}

{{/* What is particular to this controller: its controller.yaml, rendered. */}}
{{- define "kinship.controller" -}}
{{- $controller := tpl (.Files.Get "controller.yaml") . | fromYaml -}}
{{- with $controller.Error }}{{ fail (printf "controller.yaml: %s" .) }}{{ end -}}
{{- toYaml $controller -}}
{{- end }}

{{/* Whether the release has the uninstall hook. `helm upgrade --reuse-values` may lack the value. */}}
{{- define "kinship.hasHook" -}}
{{- if and (include "kinship.controller" . | fromYaml).uninstall (not .Values.dryRun) (ne (toString .Values.uninstallHook) "false") }}true{{ end -}}
{{- end }}

{{/* The flags that say whose work this is. `run` and `uninstall` must agree on them. */}}
{{- define "kinship.scopeArgs" -}}
- --release={{ include "kinship.fullname" . }}
- --lease-namespace={{ .Release.Namespace }}
{{- range .Values.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- with .Values.selector }}
- {{ printf "--selector=%s" . | quote }}
{{- end }}
{{- end }}

{{- define "kinship.image" -}}
{{- $image := .Values.image -}}
{{- $image.repository | default (printf "localhost/kinship/%s" .Chart.Name) -}}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end }}

{{/* What the controller's pod and the hook's have in common. */}}
{{- define "kinship.pod" -}}
# A Service's variables could be taken for KINSHIP_* settings.
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
nodeSelector:
  {{- merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What their containers have in common. */}}
{{- define "kinship.container" -}}
image: {{ include "kinship.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}
