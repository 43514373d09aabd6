"""Decides which tasks start, and with which agent. Pure: no clock, store, network or model."""
