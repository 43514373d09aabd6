"""A worker container's first process. Its secrets arrive on standard input, where `docker inspect` cannot see them."""

import json
import os
import sys

from subsched_dagster.runtime import dagster_cli

if __name__ == "__main__":
    os.environ.update(json.load(sys.stdin))
    dagster_cli.main()
