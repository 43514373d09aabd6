"""Pure functions over the dependency graph."""
