"""A worker container's first process. Its secrets arrive on standard input, where `docker inspect` cannot see them."""

import json
import os
import sys

if __name__ == "__main__":
    os.environ.update(json.load(sys.stdin))
    from dagster._cli import main

    main()  # type: ignore[no-untyped-call]
