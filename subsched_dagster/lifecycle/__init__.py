"""A task, its stages, and every way in which it moves. Pure: no clock, store, network or model."""
