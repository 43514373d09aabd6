# Neither account may read a Secret, change a policy, or reach beyond this namespace. Only the daemon starts runs.
{{- range $part := list "daemon" "worker" }}
{{- $name := printf "%s-%s" $.Release.Name $part }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels: {{- include "subsched.labels" $ | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  labels: {{- include "subsched.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
  {{- if eq $part "daemon" }}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "subsched.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
