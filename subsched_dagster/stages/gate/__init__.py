"""Runs the verification commands on a commit, and the checks that guard its push."""
