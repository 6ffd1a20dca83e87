{{- if .Values.admissionPolicy }}
{{- $collect := eq .Values.collect.mode "stalled" }}
{{- $globs := list }}
{{- range .Values.collect.resources }}
  {{- $globs = append $globs (include "ownerref-migrator.pattern" .) }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "kinship.clusterName" . }}
  labels:
    {{- include "kinship.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: ["*"]
  matchConditions:
    - name: the-migrator
      expression: request.userInfo.username == '{{ include "kinship.user" . }}'
    - name: not-an-event
      expression: >-
        !(request.operation == 'CREATE'
          && request.resource.group == 'events.k8s.io' && request.resource.resource == 'events')
    - name: not-its-lease
      expression: >-
        !(request.operation != 'DELETE'
          && request.resource.group == 'coordination.k8s.io' && request.resource.resource == 'leases'
          && request.namespace == '{{ .Release.Namespace }}'
          && request.name == '{{ include "kinship.fullname" . }}')
  variables:
    - name: free
      expression: "['ownerReferences', 'managedFields'{{ if $collect }}, 'finalizers'{{ end }}]"
    {{- if $collect }}
    - name: before
      expression: "has(oldObject.metadata.finalizers) ? oldObject.metadata.finalizers : dyn([])"
    - name: after
      expression: "has(object.metadata.finalizers) ? object.metadata.finalizers : dyn([])"
    - name: names
      expression: >-
        request.resource.group == ''
          ? [request.resource.resource, request.resource.resource + '.core']
          : [request.resource.resource + '.' + request.resource.group]
    {{- end }}
  validations:
    - message: ownerref-migrator may not write to a subresource
      reason: Forbidden
      expression: "!has(request.subResource) || request.subResource == ''"
    {{- if $collect }}
    - message: ownerref-migrator may only update, and delete in collect.resources
      reason: Forbidden
      expression: >-
        request.operation == 'UPDATE' || request.operation == 'DELETE'
          && variables.names.exists(name, name.matches('^({{ join "|" $globs }})$'))
    - message: ownerref-migrator may take off the finalizer foregroundDeletion, and change no other
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' || variables.after == variables.before
          || variables.after == variables.before.filter(name, name != 'foregroundDeletion')
    {{- else }}
    - message: ownerref-migrator may only update
      reason: Forbidden
      expression: request.operation == 'UPDATE'
    {{- end }}
    - message: ownerref-migrator may change only metadata.ownerReferences
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' || (
          object.all(key, key == 'metadata' || key in oldObject && object[key] == oldObject[key])
          && oldObject.all(key, key in object)
          && object.metadata.all(key, key in variables.free
            || key in oldObject.metadata && object.metadata[key] == oldObject.metadata[key])
          && oldObject.metadata.all(key, key in variables.free || key in object.metadata))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "kinship.clusterName" . }}
  labels:
    {{- include "kinship.labels" . | nindent 4 }}
spec:
  policyName: {{ include "kinship.clusterName" . }}
  validationActions: [Deny]
{{- end }}
