"""Dagster definitions. They display and execute; the rules are elsewhere."""
