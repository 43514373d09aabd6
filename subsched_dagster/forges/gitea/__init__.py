"""Implements the forge protocols for Gitea, and for Forgejo, which has the same API."""
