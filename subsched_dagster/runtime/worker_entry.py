"""A worker container's first process. Its secrets arrive on standard input, where `docker inspect` cannot see them."""

import json
import os
import sys

TRIAL = "trial"
"""The first argument of the worker that `doctor` starts. Any other is for Dagster."""

if __name__ == "__main__":
    os.environ.update(json.load(sys.stdin))
    if sys.argv[1] == TRIAL:
        from subsched_dagster.runtime import worker_trial

        worker_trial.main(sys.argv[2])
    else:
        from subsched_dagster.runtime import dagster_cli

        dagster_cli.main()
