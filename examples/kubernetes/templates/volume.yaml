{{- if not .Values.volume.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "subsched.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep  # it holds unmerged work, and the logins
spec:
  accessModes: [ReadWriteMany]
  {{- if kindIs "string" .Values.volume.storageClassName }}
  storageClassName: {{ .Values.volume.storageClassName | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.volume.size | quote }}}
{{- end }}
