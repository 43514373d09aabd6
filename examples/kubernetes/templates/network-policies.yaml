---
# A sandbox that needs no host has no network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-sealed
  labels: {{- include "subsched.labels" . | nindent 4 }}
spec:
  podSelector: {matchLabels: {subsched.role: sealed}}
  policyTypes: [Ingress, Egress]
---
# Any other reaches only the proxies, of which only its own serves it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-sandbox
  labels: {{- include "subsched.labels" . | nindent 4 }}
spec:
  podSelector: {matchLabels: {subsched.role: sandbox}}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{podSelector: {matchLabels: {subsched.role: proxy}}}]
      ports: [{protocol: TCP, port: 3128}]
---
# Squid's own rules decide where a proxy connects.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-proxy
  labels: {{- include "subsched.labels" . | nindent 4 }}
spec:
  podSelector: {matchLabels: {subsched.role: proxy}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchLabels: {subsched.role: sandbox}}}]
      ports: [{protocol: TCP, port: 3128}]
  egress: [{}]
---
# A run calls the database, the forge and the API server, and nothing calls it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "subsched.labels" . | nindent 4 }}
spec:
  podSelector: {matchLabels: {subsched.role: worker}}
  policyTypes: [Ingress, Egress]
  egress: [{}]
---
# Only the UI, which has a login, can be called.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-daemon
  labels: {{- include "subsched.labels" . | nindent 4 }}
spec:
  podSelector: {matchLabels: {subsched.role: daemon}}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{protocol: TCP, port: 3000}]
  egress: [{}]
