"""Tells how the work has gone: metrics and notifications."""
