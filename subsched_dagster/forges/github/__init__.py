"""GitHub: issues in, pull requests out."""
