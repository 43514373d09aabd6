"""Runs several attempts at one task side by side, and chooses among them."""
