apiVersion: v1
kind: Service
metadata:
  {{- include "kinship.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "kinship.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kinship.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kinship.instanceLabels" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: metrics
      {{- with .metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    {{- .egress | default (list dict) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
