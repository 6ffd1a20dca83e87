{{- define "bmh-ownerref.guardMetadata" -}}
labels:
  {{- include "kinship.labels" . | nindent 2 }}
  kinship.dev/guard: baremetalhosts
annotations:
  {{- if .Values.dryRun }}
  kinship.dev/dry-run: "true"
  {{- else }}
  {{- include "kinship.keep" . | nindent 2 }}
  {{- end }}
{{- end }}
{{- if .Values.guard.enabled }}
{{- /*
A dry run and each namespace have objects of their own. An upgrade that sets dryRun or drops a
namespace thus leaves the guard in place over the hosts that already have references.
*/}}
{{- $name := printf "%s.%s" (include "kinship.clusterName" .) (empty .Values.dryRun | ternary "guard" "guard-dry-run") }}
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
{{- range .Values.namespaces | default (list "") | uniq }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}{{ with . }}.{{ . }}{{ end }}
  {{- include "bmh-ownerref.guardMetadata" $ | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: {{ if $.Values.dryRun }}[Warn]{{ else }}[Deny]{{ end }}
  {{- with . }}
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
