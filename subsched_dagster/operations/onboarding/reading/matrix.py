"""Chooses the one entry of a CI matrix that is most like the sandbox."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from subsched_dagster.operations.onboarding.reading.facts import UNKNOWN
from subsched_dagster.operations.onboarding.reading.files import items, table

OTHER_SYSTEM = re.compile(r"windows|macos|\bwin\b|\bmac\b|osx", re.IGNORECASE)
_UNUSUAL = re.compile(
    r"pypy|graal|nightly|beta|alpha|canary|\bdev\b|main|master|lowest|oldest|minim|\dt\b|mysql|maria|oracle|mssql|\barm",
    re.IGNORECASE,
)
_MAX_ENTRIES = 1024


def choose(matrix: object, wanted: Mapping[str, int]) -> dict[str, Any] | str:
    """`wanted` has Python's minor version and Node's major one."""
    if isinstance(matrix, str):
        return UNKNOWN
    axes = {key: value for key, value in table(matrix).items() if key not in ("include", "exclude")}
    values = [value if isinstance(value, list) else [UNKNOWN] for value in axes.values()]
    product = itertools.islice(itertools.product(*values), _MAX_ENTRIES if axes else 0)
    entries = [dict(zip(axes, each, strict=True)) for each in product]
    for left_out in filter(None, map(table, items(table(matrix).get("exclude")))):
        entries = [each for each in entries if any(each.get(key) != value for key, value in left_out.items())]
    added = []
    for extra in map(table, items(table(matrix).get("include"))):
        fitting = [each for each in entries if all(each[key] == extra[key] for key in extra if key in axes)]
        for each in fitting:
            each.update(extra)
        added += [] if fitting else [extra]
    return min([*entries, *added], key=lambda entry: _distance(entry, wanted), default={})


def _distance(entry: dict[str, Any], wanted: Mapping[str, int]) -> tuple[bool, int, float, int]:
    flat = {key: value for name, each in entry.items() for key, value in (table(each) or {name: each}).items()}
    texts = {key: value for key, value in flat.items() if isinstance(value, str)}
    away = 0.0
    for key, value in texts.items():
        for tool, pattern in (("python", r"(?:py)?3\.?(\d+)"), ("node", r"v?(\d+)")):
            if key.lower().startswith(tool[:2] if tool == "python" else tool):
                number = re.match(pattern, value)
                away += abs(int(number[1]) - wanted[tool] - 0.1) if number else 5
    unusual = len(_UNUSUAL.findall(" ".join(texts.values()))) + (texts.get("experimental") == "true")
    return bool(OTHER_SYSTEM.search(" ".join(texts.values()))), unusual, away, len(entry)
