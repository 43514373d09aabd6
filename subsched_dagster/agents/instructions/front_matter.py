"""Reads and writes the YAML at the top of a rule, a skill or a subagent."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

import yaml

_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_BARE_VALUE = re.compile(r"^([\w-]+: +| *- +(?=\*))([^\s\"'|>].*?) *$", re.MULTILINE)


def split(text: str) -> tuple[dict[str, object], str]:
    """Return a file's fields and the text after them. It has no fields if they cannot be read."""
    if not (front := _FRONT.match(text)):
        return {}, text
    # People leave colons in descriptions and stars in globs unquoted, and the CLIs put up with that.
    for candidate in (front[1], _BARE_VALUE.sub(_quoted, front[1])):
        if isinstance(fields := _load(candidate), dict):
            return fields, text[front.end() :]
    return {}, text[front.end() :]


def join(fields: Mapping[str, object], body: str) -> str:
    """Return a file in which no parser can find other fields than these: each is one line of JSON."""
    values = {key: json.dumps(value, ensure_ascii=False, default=str, skipkeys=True) for key, value in fields.items()}
    lines = "\n".join(f"{key}: {value}" for key, value in values.items()).replace("---", r"-\u002d-")
    return f"---\n{lines or '{}'}\n---\n{body}"


def _quoted(line: re.Match[str]) -> str:
    is_sound = not line[2].startswith("*") and _load(f"key: {line[2]}") is not None
    return line[0] if is_sound else line[1] + json.dumps(line[2], ensure_ascii=False)


def _load(text: str) -> object:
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        if not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):  # they can grow without bound
            return yaml.safe_load(text)
    return None
