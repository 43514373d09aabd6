"""Pieces of shell for a scripted agent, and the clock that its limits are set by."""

import json
import shlex
from datetime import UTC, datetime, timedelta

import time_machine

WORK_THEN_HANG = 'echo $CALL >> work.txt; if [ $CALL = 1 ]; then echo $$ > "$OUT/pid"; sleep 600; fi'


def reply(**fields):
    return f"printf '%s\\n' {shlex.quote(json.dumps(fields))}"


def ask(question="Which colour?"):
    return reply(result="needs_human", summary=question)


def limit(hours):
    return reply(result="capacity", reset_at=(datetime.now(UTC) + timedelta(hours=hours)).isoformat())


def later(hours):
    """Moves the wall clock and not the monotonic one, as a laptop's sleep does."""
    return time_machine.travel(datetime.now(UTC) + timedelta(hours=hours))
