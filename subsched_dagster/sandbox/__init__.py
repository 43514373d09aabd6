"""Runs untrusted commands, such as agents and the gate.

`base` defines the `Sandbox` protocol. `container` implements it with Docker, and `host` with plain processes.
"""
