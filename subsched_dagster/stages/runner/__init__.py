"""Claims a task, runs one of its stages, and stores the result."""
