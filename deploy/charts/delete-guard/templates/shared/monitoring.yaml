{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kinship.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "kinship.instanceLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.alerts.enabled }}
{{- $shared := (include "kinship.alerts" . | fromYaml).alerts }}
{{- $own := (include "kinship.controller" . | fromYaml).alerts | default list }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kinship.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: {{ include "kinship.clusterName" . }}
      rules:
        {{- range concat $shared $own }}
        - alert: {{ .alert }}
          expr: {{ .expr | trim | quote }}
          {{- with .for }}
          for: {{ . }}
          {{- end }}
          labels:
            severity: {{ .severity | default "warning" }}
            namespace: {{ $.Release.Namespace | quote }}
            job: {{ include "kinship.fullname" $ }}
          annotations:
            summary: {{ .summary | quote }}
            runbook: docs/operations.md#{{ lower .alert }}
        {{- end }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kinship.metadata" . | nindent 2 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  kinship.json: {{ include "kinship.dashboard" . | fromYaml | toJson | quote }}
{{- end }}
