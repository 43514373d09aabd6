"""Runs untrusted commands, such as agents and the gate.

`base` defines the `Sandbox` protocol. `container` implements it with Docker, `kubernetes` with pods, and `host` with
plain processes.
"""
