"""A small backlog with scripted agents."""
