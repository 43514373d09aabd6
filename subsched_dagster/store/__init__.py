"""The store, which is the truth. Dagster executes and displays."""
