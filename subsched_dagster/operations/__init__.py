"""What an operator can do. Every front end calls these."""
