"""Runs each command in a pod. `sandbox` is the entry, and `cluster` says whether this process is in a cluster."""
