"""A worker container's first process. Its secrets arrive on standard input, where `docker inspect` cannot see them."""

import json
import os
import runpy
import sys

if __name__ == "__main__":
    os.environ.update(json.load(sys.stdin))
    runpy.run_module("dagster", run_name="__main__")
