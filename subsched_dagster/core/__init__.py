"""Pure scheduling rules: no clock, store, network or model."""
