"""`subsched plan` and replanning: where the tasks come from, their traces, and the forecast."""
