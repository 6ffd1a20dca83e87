{{- if .Values.admissionPolicy -}}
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
      - apiGroups: [metal3.io]
        apiVersions: ["*"]
        resources: [baremetalhosts]
        operations: [UPDATE, DELETE]
      {{- range .Values.consumers }}
      {{- $name := splitn "." 2 . }}
      - apiGroups: [{{ quote $name._1 }}]
        apiVersions: ["*"]
        resources: [{{ lower $name._0 }}s]
        operations: [UPDATE]
      {{- end }}
  matchConditions:
    - name: the-controller-or-its-hook
      expression: >-
        request.userInfo.username in
        ['{{ include "kinship.user" . }}', '{{ include "kinship.user" . }}-uninstall']
  variables:
    - name: free
      expression: >-
        request.resource.resource == 'baremetalhosts'
          ? ['managedFields', 'ownerReferences'] : ['managedFields', 'finalizers', 'annotations']
    {{- range $name, $object := dict "before" "oldObject" "after" "object" }}
    - name: {{ $name }}Finalizers
      expression: >-
        (has({{ $object }}.metadata.finalizers) ? {{ $object }}.metadata.finalizers : dyn([]))
          .filter(name, name != 'kinship.dev/bmh-ownerref')
    - name: {{ $name }}Annotations
      expression: "has({{ $object }}.metadata.annotations) ? {{ $object }}.metadata.annotations : dyn({})"
    {{- end }}
  validations:
    - message: bmh-ownerref may not delete a host
      reason: Forbidden
      expression: request.operation == 'UPDATE'
    - message: bmh-ownerref may change only a host's references, and its own marks on a machine
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' || (
          object.all(key, key == 'metadata' || key in oldObject && object[key] == oldObject[key])
          && oldObject.all(key, key in object)
          && object.metadata.all(key, key in variables.free
            || key in oldObject.metadata && object.metadata[key] == oldObject.metadata[key])
          && oldObject.metadata.all(key, key in variables.free || key in object.metadata)
          && variables.afterFinalizers == variables.beforeFinalizers
          && variables.afterAnnotations.all(key, key.startsWith('kinship.dev/bmh-ownerref-')
            || key in variables.beforeAnnotations
              && variables.afterAnnotations[key] == variables.beforeAnnotations[key])
          && variables.beforeAnnotations.all(key, key.startsWith('kinship.dev/bmh-ownerref-')
            || key in variables.afterAnnotations))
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
