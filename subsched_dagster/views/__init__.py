"""What can be shown of a task, a queue or a night. Every front end shows these."""
