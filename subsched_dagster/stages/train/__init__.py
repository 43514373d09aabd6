"""The train: combines finished changes, gates them once, and lands those that pass."""
