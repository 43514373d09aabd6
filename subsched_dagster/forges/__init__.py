"""Where tasks come from and results go."""
