"""The programs that do a task's work, and how to read what they say."""
