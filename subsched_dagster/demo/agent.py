"""The demo's scripted `command` agent.

It gets `tax` wrong until the gate's output is in its prompt. With `--runs-out`, it meets a limit half way through
`discount`.
"""

import json
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

# For each task: its module, a call, and what the call must give.
WORK = {
    "money": ('def money(cents):\n    return f"${cents / 100:.2f}"\n', "money(1250)", "$12.50"),
    "tax": ("def tax(cents):\n    return round(cents * 1.08)\n", "tax(999)", 1079),
    "discount": (
        "def discount(cents, percent):\n    return cents - cents * percent // 100\n",
        "discount(1000, 15)",
        850,
    ),
    "receipt": (
        "from discount import discount\nfrom money import money\nfrom tax import tax\n\n\n"
        'def receipt(prices, percent):\n    return f"Total: {money(tax(discount(sum(prices), percent)))}"\n',
        "receipt([600, 400], 15)",
        "Total: $9.18",
    ),
}
TEST = """import unittest

from {name} import {name}


class Test(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual({call}, {expected!r})
"""


def main() -> None:
    name, prompt = os.environ["SUBSCHED_TASK"], sys.stdin.read()
    source, call, expected = WORK[name]
    if name == "tax" and "AssertionError" not in prompt:
        source = source.replace("round", "int")
    if not Path(test := f"test_{name}.py").exists():
        write(test, TEST.format(name=name, call=call, expected=expected))
    if name == "discount" and "--runs-out" in sys.argv:
        reset = (datetime.now(UTC) + timedelta(hours=5)).isoformat()
        print(json.dumps({"result": "capacity", "summary": "its scripted quota is used up", "reset_at": reset}))
        return
    write(f"{name}.py", source)
    print(json.dumps({"result": "pass", "summary": f"Added {name}() and its test."}))


def write(path: str, text: str) -> None:
    print(f"Writing {path}", flush=True)
    Path(path).write_text(text)


if __name__ == "__main__":
    main()
