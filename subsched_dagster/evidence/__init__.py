"""Reads test reports, and works out what they show about a change."""
