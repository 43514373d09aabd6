"""Finds what a task builds on, and keeps the task's branch in step with that."""
