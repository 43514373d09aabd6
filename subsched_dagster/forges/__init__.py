"""Reads issues from, and delivers work to, a forge: GitHub or its like, or a local branch for a manifest."""
