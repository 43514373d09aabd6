"""Gathers the tasks and the traces for `subsched plan`, and revises a plan that is running."""
