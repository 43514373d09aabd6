"""The demo's scripted `command` agent, which acts out `work.yaml`.

With `--runs-out`, it meets its limit half way through `discount`. With `--slowly`, there is time to watch it.
"""

import json
import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

TEST = """import unittest

from {name} import {name}


class Test(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual({call}, {expected!r})
"""
NOTES_HEADING = "The operator adds:"
_WINDOW_SECONDS, _USE_A_CALL = 240, 9


def main() -> None:
    name, prompt = os.environ["SUBSCHED_TASK"], sys.stdin.read()
    attempt = next(each for each in load_work()[name] if _fits(each, prompt))
    say(f"Read: .ai/tasks/{name}.md")
    say("Glob: *.py")
    say(attempt["thought"])
    if "example" in attempt:
        call, expected = attempt["example"]
        write(f"test_{name}.py", TEST.format(name=name, call=call, expected=expected))
    if name == "discount" and "--runs-out" in sys.argv:
        reset = report_quota(100)
        print(json.dumps({"result": "capacity", "summary": "its scripted quota is used up", "reset_at": reset}))
        return
    for path, text in {
        **attempt.get("files", {}),
        **({f"{name}.py": attempt["code"]} if "code" in attempt else {}),
    }.items():
        write(path, text)
    # The second agent stays silent until the hand-over, as work goes to whichever has reported more room.
    if "--runs-out" in sys.argv or Path("discount.py").exists():
        report_quota(_USE_A_CALL)
    result = "needs_human" if "question" in attempt else "pass"
    print(json.dumps({"result": result, "summary": attempt.get("question") or attempt["summary"]}))


def load_work() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("work.yaml").read_text()))


def _fits(attempt: dict[str, Any], prompt: str) -> bool:
    slot = int(os.environ["SUBSCHED_SLOT"])
    has_note = NOTES_HEADING in prompt
    return (
        attempt.get("when", "") in prompt
        and attempt.get("slot", slot) == slot
        and (has_note or "after_a_note" not in attempt)
    )


def report_quota(use: int) -> str:
    """Spend some of the scripted quota, say how much is used by now, and return when it resets."""
    # A file for each window, beside the workspaces, to which calls that run at once can all append.
    began = Path("../../../repo.git/HEAD").stat().st_mtime
    window, agent = int(time.time() - began) // _WINDOW_SECONDS, "a" if "--runs-out" in sys.argv else "b"
    with Path(f"../../../demo-quota-{agent}-{window}").open("a") as tally:
        tally.write("." * use)
        used = min(tally.tell(), 100)
    reset = datetime.fromtimestamp(began + (window + 1) * _WINDOW_SECONDS, UTC).isoformat()
    print(json.dumps({"quota": {"used_percentage": used, "reset_at": reset}}), flush=True)
    return reset


def write(path: str, text: str) -> None:
    say(f"Write: {path}")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def say(line: str) -> None:
    print(line, flush=True)
    time.sleep(0.8 if "--slowly" in sys.argv else 0)


if __name__ == "__main__":
    main()
