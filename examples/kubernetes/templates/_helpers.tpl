{{- define "subsched.claim" -}}
{{ .Values.volume.existingClaim | default .Release.Name }}
{{- end }}

{{- define "subsched.labels" -}}
app.kubernetes.io/name: subsched
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* What the launcher and the sandboxes are told. */}}
{{- define "subsched.cluster" -}}
namespace: {{ .Release.Namespace | quote }}
release: {{ .Release.Name | quote }}
claim: {{ include "subsched.claim" . | quote }}
volume: /srv/subsched
user: {{ int .Values.user }}
image: {{ .Values.image | quote }}
service_account: {{ .Release.Name }}-worker
secret: {{ .Values.secret | quote }}
image_pull_secrets: {{ toJson .Values.imagePullSecrets }}
worker: {{ toJson .Values.worker }}
{{- end }}

{{- define "subsched.container" -}}
image: {{ .Values.image | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
env:
  - {name: HOME, value: /srv/subsched}
  - {name: SUBSCHED_HOME, value: /srv/subsched/state}
  - name: SUBSCHED_DATABASE_URL
    valueFrom: {secretKeyRef: {name: {{ .Values.secret | quote }}, key: SUBSCHED_DATABASE_URL}}
  - {name: SUBSCHED_CLUSTER, value: {{ include "subsched.cluster" . | fromYaml | toJson | quote }}}
  - {name: SUBSCHED_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: SUBSCHED_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
  - {name: TZ, value: {{ .Values.timeZone | quote }}}
{{- end }}
