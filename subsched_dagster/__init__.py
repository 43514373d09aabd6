"""Labelled GitHub issues in, verified pull requests out."""
