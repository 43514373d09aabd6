"""Calls an agent or a shell command in the sandbox, and takes over what it has made."""
