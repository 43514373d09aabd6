"""`python -m subsched`, as scripts for agent-scheduler call it."""

from subsched_dagster.cli import main

main()
