"""Keeps the home sound and small: reconciling, pruning, restoring and moving the store."""
