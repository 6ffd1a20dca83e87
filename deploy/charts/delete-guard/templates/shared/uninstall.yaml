{{- /*
Only a renderer that has asked a cluster knows of kinds such as batch/v1/Job. So a bare
`helm template | kubectl apply`, which would run this Job at once, does not get it.
*/}}
{{- $uninstall := (include "kinship.controller" . | fromYaml).uninstall }}
{{- if and (include "kinship.hasHook" .) (.Capabilities.APIVersions.Has "batch/v1/Job") }}
{{- $deployment := include "kinship.fullname" . }}
{{- $name := printf "%s-uninstall" $deployment }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $scale := dict "apiGroups" (list "apps") "resources" (list "deployments/scale") "resourceNames" (list $deployment) "verbs" (list "get" "patch") }}
{{- $pods := dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list") }}
{{- include "kinship.account" (dict "root" . "account" $name "annotations" $hook "rights" $uninstall "home" (list $scale $pods)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kinship.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/component" "uninstall") (include "kinship.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "kinship.pod" . | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "kinship.container" . | nindent 10 }}
          args:
            - uninstall
            - --stop-deployment={{ $deployment }}
            {{- include "kinship.scopeArgs" . | nindent 12 }}
            {{- range $uninstall.args }}
            - {{ quote . }}
            {{- end }}
{{- end }}
