"""The first process of a worker's container or pod.

A container's secrets arrive on standard input, where `docker inspect` cannot see them. A pod's come from a Secret.
"""

import json
import os
import sys

TRIAL = "trial"
"""The first argument of the worker that `doctor` starts. Any other is for Dagster."""

if __name__ == "__main__":
    from subsched_dagster.home import Home
    from subsched_dagster.runtime import dagster_cli, storage
    from subsched_dagster.sandbox.kubernetes.cluster import in_a_job

    os.environ.update(storage.variables(Home.named()) if in_a_job() else json.load(sys.stdin))
    if sys.argv[1] == TRIAL:
        from subsched_dagster.runtime import worker_trial

        worker_trial.main(sys.argv[2])
    else:
        dagster_cli.main()
