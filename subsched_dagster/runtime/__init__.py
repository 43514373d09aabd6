"""The Dagster instance: its daemon, run launcher and clean-up."""
