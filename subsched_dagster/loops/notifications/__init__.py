"""Tells a person what has happened, through the channels in the settings."""
