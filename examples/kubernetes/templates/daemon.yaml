apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "subsched.labels" . | nindent 4 }}
spec:
  replicas: 1  # the database accepts one daemon
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "subsched.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "subsched.labels" . | nindent 8 }}
        subsched.role: daemon
      annotations:
        kubectl.kubernetes.io/default-container: daemon
        checksum/repositories: {{ toJson .Values.repositories | sha256sum }}
    spec:
      serviceAccountName: {{ .Release.Name }}-daemon
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      # No fsGroup, which would open the logins to the group.
      securityContext:
        runAsNonRoot: true
        runAsUser: {{ int .Values.user }}
        runAsGroup: {{ int .Values.user }}
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets:
        {{- range .Values.imagePullSecrets }}
        - name: {{ quote . }}
        {{- end }}
      nodeSelector: {{ toJson .Values.daemon.nodeSelector }}
      tolerations:
        {{- range .Values.daemon.tolerations }}
        - {{ toJson . }}
        {{- end }}
        # It leaves a lost node after this time, in place of five minutes.
        {{- range list "not-ready" "unreachable" }}
        - {key: node.kubernetes.io/{{ . }}, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
        {{- end }}
      initContainers:
        - name: clone
          command: [sh, /chart/clone.sh]
          {{- include "subsched.container" . | nindent 10 }}
            - {name: GIT_NAME, value: {{ required "git.name: say who the commits are by" .Values.git.name | quote }}}
            - {name: GIT_EMAIL, value: {{ required "git.email: say who the commits are by" .Values.git.email | quote }}}
          envFrom: [{secretRef: {name: {{ .Values.secret | quote }}}}]
          resources: {{ toJson .Values.daemon.resources }}
          volumeMounts:
            - {name: shared, mountPath: /srv/subsched}
            - {name: chart, mountPath: /chart, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: daemon
          # The shell collects the processes that a restarted part of the daemon leaves.
          command: [sh, -c, 'subsched serve --only daemon & trap "kill $!; wait $!; exit" TERM; wait $!']
          workingDir: /srv/subsched/repositories
          {{- include "subsched.container" . | nindent 10 }}
          envFrom: [{secretRef: {name: {{ .Values.secret | quote }}}}]
          resources: {{ toJson .Values.daemon.resources }}
          volumeMounts:
            - {name: shared, mountPath: /srv/subsched}
            - {name: daemon, mountPath: /srv/subsched/state/daemon}
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
        # It gets no token, no login and no checkout.
        - name: ui
          command: [subsched, serve, --only, ui, --host, 0.0.0.0, --port, "3000", --login, --url, {{ .Values.url | quote }}]
          {{- include "subsched.container" . | nindent 10 }}
            - {name: SUBSCHED_UI_HOSTS, value: {{ .Values.url | quote }}}
          ports: [{name: http, containerPort: 3000}]
          readinessProbe: {tcpSocket: {port: http}, periodSeconds: 3}
          resources: {{ toJson .Values.daemon.resources }}
          volumeMounts:
            - {name: shared, mountPath: /srv/subsched/state, subPath: state}
            - {name: daemon, mountPath: /srv/subsched/state/daemon}
            - {name: ui-tmp, mountPath: /tmp}
      volumes:
        - {name: shared, persistentVolumeClaim: {claimName: {{ include "subsched.claim" . | quote }}}}
        - {name: chart, configMap: {name: {{ .Release.Name }}}}
        # The daemon's locks, process ids and sockets mean something only in its own pod.
        - {name: daemon, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: ui-tmp, emptyDir: {}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "subsched.labels" . | nindent 4 }}
spec:
  selector: {{- include "subsched.labels" . | nindent 4 }}
  ports: [{name: http, port: 3000, targetPort: http}]
