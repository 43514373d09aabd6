"""Only for `python -m subsched`. The API is `subsched_dagster`."""
