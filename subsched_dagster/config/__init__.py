"""`subsched.yaml` and the task manifest, as pydantic models."""
