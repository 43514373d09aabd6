{{- if not (regexMatch "^[^ @]+@sha256:[0-9a-f]{64}$" .Values.image) }}
{{- fail "image: give the name with a digest that `subsched isolation setup --push-to REGISTRY` prints" }}
{{- end }}
{{- if not .Values.repositories }}
{{- fail "repositories: list at least one" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "subsched.labels" . | nindent 4 }}
data:
  clone.sh: {{ .Files.Get "clone.sh" | quote }}
  {{- range $name, $repository := .Values.repositories }}
  {{- if not (regexMatch "^https?://[^@/]+/" $repository.url) }}
  {{- fail (printf "repositories.%s.url: give its HTTPS address, with no login in it; `token` names the login" $name) }}
  {{- end }}
  {{ $name }}.url: {{ $repository.url | quote }}
  {{ $name }}.token: {{ $repository.token | default "" | quote }}
  {{- with $repository.settings }}
  {{ $name }}.settings: {{ toJson . }}
  {{- end }}
  {{- end }}
