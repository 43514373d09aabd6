"""Turns what the readers found into a gate, an image, and a list of what is missing."""
