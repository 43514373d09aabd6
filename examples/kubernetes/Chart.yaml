apiVersion: v2
name: subsched
description: subsched's daemon and UI. Each run is a Job, and each sandbox a pod.
version: 1.1.0
kubeVersion: ">=1.30.0-0"
