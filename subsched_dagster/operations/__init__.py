"""Does what an operator asks for. Every front end calls these functions."""
