"""What the built-in agents share in reading a repository's instructions from its base commit."""
