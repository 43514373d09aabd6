"""Implements the forge protocols for GitHub and GitHub Enterprise."""
