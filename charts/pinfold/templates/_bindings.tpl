{{/* Binds a component's role to its account. Takes (list $ COMPONENT NAMESPACE); no namespace means the ClusterRole. */}}
{{- define "pinfold.bindRole" -}}
{{- $namespace := last . }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: pinfold-{{ index . 1 }}
  {{- with $namespace }}
  namespace: {{ . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: pinfold-{{ index . 1 }}}
subjects:
- {kind: ServiceAccount, name: pinfold-{{ index . 1 }}, namespace: {{ (first .).Release.Namespace }}}
{{- end }}

{{/* Puts the admission policy of this name in force. */}}
{{- define "pinfold.bindPolicy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
