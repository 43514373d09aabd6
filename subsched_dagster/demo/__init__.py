"""The demo: a small backlog, which scripted agents work through."""
