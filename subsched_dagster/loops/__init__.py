"""What the daemon does at each tick: sync issues, follow pull requests, dispatch work and notify."""
