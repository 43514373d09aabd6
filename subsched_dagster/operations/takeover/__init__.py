"""Takes over agent-scheduler's queue and worktrees."""
