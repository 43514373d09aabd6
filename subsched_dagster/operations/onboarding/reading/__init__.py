"""Reads what a repository says about building and testing itself, one file a source. Nothing of it is run."""
