"""Times the reading of commands and of the worst issue bodies. Usage: python -m benchmarks.parsing"""

import time

from subsched_dagster.graph.commands import infer_access
from subsched_dagster.graph.issue_text import read_issue
from tests.graph.test_issue_text import HOSTILE, longest_body


def seconds(work, *args):
    started = time.process_time()
    work(*args)
    return time.process_time() - started


def infer_many():
    for number in range(10_000):
        infer_access(f"cat in/{number}.txt | sort > out/{number}.txt", (), lambda _: None)


print(f"the files of 10,000 commands: {seconds(infer_many):.2f} s")
worst, piece = max((seconds(read_issue, longest_body(piece), "acme/app"), piece) for piece in HOSTILE)
print(f"the slowest of {len(HOSTILE)} bodies of 65,536 characters, which repeats {piece!r}: {worst:.2f} s")
