{{- define "bmh-ownerref.guardMetadata" -}}
labels:
  {{- include "kinship.labels" . | nindent 2 }}
  kinship.dev/guard: baremetalhosts
annotations:
  {{- include "kinship.keep" . | nindent 2 }}
{{- end }}
{{- if .Values.guard.enabled }}
{{- $name := printf "%s.guard" (include "kinship.clusterName" .) }}
{{- $message := "the garbage collector may not delete a BareMetalHost" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  {{- include "bmh-ownerref.guardMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [metal3.io]
        apiVersions: ["*"]
        resources: [baremetalhosts]
        operations: [DELETE]
  {{- /* The controller looks for the first two word for word; see RULES in crates/ownership/src/guard.rs. */}}
  validations:
    - message: {{ $message }}
      reason: Forbidden
      expression: >-
        request.userInfo.username != 'system:serviceaccount:kube-system:generic-garbage-collector'
    {{- range prepend .Values.guard.extraUsers "system:kube-controller-manager" }}
    - message: {{ $message }}
      reason: Forbidden
      expression: >-
        request.userInfo.username != '{{ . }}'
        || has(namespaceObject.metadata.deletionTimestamp)
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  {{- include "bmh-ownerref.guardMetadata" . | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
