"""Runs a `subsched run` that the MCP server has started in the background, and records its start and its end."""

import sys
from pathlib import Path

from subsched_dagster.cli import main
from subsched_dagster.operations import dispatch_runs

if __name__ == "__main__":
    run, code = dispatch_runs.begin(Path(sys.argv[1])), 1
    sys.argv[1:] = run.arguments
    try:
        main()
        code = 0
    except SystemExit as exited:
        code = 1 if isinstance(exited.code, str) else exited.code or 0
        raise
    finally:
        dispatch_runs.end(run, code)
