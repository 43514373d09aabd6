"""A file for each stage, which `registry` lists. `runner` runs them, and the other folders hold what they share."""
