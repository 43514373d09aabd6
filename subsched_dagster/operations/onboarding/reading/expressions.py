"""Works out a workflow's `${{ }}` expressions, as far as their values are known."""

import re
from collections.abc import Callable, Mapping

from subsched_dagster.operations.onboarding.reading.facts import UNKNOWN

Context = Mapping[str, object]
_TOKEN = re.compile(r"'(?:''|[^'])*'|&&|\|\||[=!<>]=|[\w.*-]+(?:\[[^\]]*\][\w.-]*)*|\S")
_FUNCTIONS: dict[str, Callable[..., str | bool]] = {
    "always": lambda: True,
    "success": lambda: True,
    "failure": lambda: False,
    "cancelled": lambda: False,
    "contains": lambda text, part: part.lower() in text.lower(),
    "startswith": lambda text, part: text.lower().startswith(part.lower()),
    "endswith": lambda text, part: text.lower().endswith(part.lower()),
    "format": lambda text, *values: re.sub(r"\{(\d)\}", lambda place: values[int(place[1])], text),
}
_ON_A_PULL_REQUEST = {
    "github.event_name": "pull_request",
    "github.ref": "refs/pull/1/merge",
    "github.sha": "HEAD",
    "github.workspace": "/workspace",
    "runner.os": "Linux",
    "runner.temp": "/tmp",
}


def fill(text: object, context: Context) -> str:
    if not isinstance(text, str):
        return ""
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: _value(found[1], context), text, flags=re.DOTALL)


def holds(condition: object, context: Context) -> bool:
    """Say whether an `if` may be true for a pull request."""
    return not isinstance(condition, str) or _true(_value(re.sub(r"\$\{\{|\}\}", "", condition), context))


def _true(value: str) -> bool:
    return value not in ("", "false", "0")


def _value(expression: str, context: Context) -> str:
    tokens = _TOKEN.findall(expression)
    try:
        value = _either(tokens, context)
    except (IndexError, TypeError, RecursionError):
        return UNKNOWN
    return UNKNOWN if tokens else value


def _take(tokens: list[str], *wanted: str) -> str:
    return tokens.pop(0) if tokens and tokens[0] in wanted else ""


def _either(tokens: list[str], context: Context) -> str:
    value = _both(tokens, context)
    while _take(tokens, "||"):
        other = _both(tokens, context)
        value = value if _true(value) and value != UNKNOWN else other if _true(other) or value != UNKNOWN else value
    return value


def _both(tokens: list[str], context: Context) -> str:
    value = _compared(tokens, context)
    while _take(tokens, "&&"):
        other = _compared(tokens, context)
        value = value if not _true(value) or (value == UNKNOWN and _true(other)) else other
    return value


def _compared(tokens: list[str], context: Context) -> str:
    value = _single(tokens, context)
    if not (sign := _take(tokens, "==", "!=", "<", "<=", ">", ">=")):
        return value
    other = _single(tokens, context)
    if UNKNOWN in value + other or sign not in ("==", "!="):
        return UNKNOWN
    return str((value.lower() == other.lower()) == (sign == "==")).lower()


def _single(tokens: list[str], context: Context) -> str:
    token = tokens.pop(0)
    if token == "!":
        return UNKNOWN if (value := _single(tokens, context)) == UNKNOWN else str(not _true(value)).lower()
    if token == "(":
        value = _either(tokens, context)
        tokens.pop(0)
        return value
    if token.startswith("'"):
        return token[1:-1].replace("''", "'")
    if _take(tokens, "("):
        values = []
        while not _take(tokens, ")"):
            values.append(_either(tokens, context))
            _take(tokens, ",")
        if UNKNOWN in "".join(values) or token.lower() not in _FUNCTIONS:
            return UNKNOWN
        result = _FUNCTIONS[token.lower()](*values)
        return result if isinstance(result, str) else str(result).lower()
    return token if re.fullmatch(r"[\d.]+|true|false", token) else _named(token, context)


def _named(name: str, context: Context) -> str:
    keys = re.findall(r"[\w-]+", name)
    if port := re.fullmatch(r"job\.services\..*ports\W+(\d+)\W*", name):
        return port[1]  # no port is mapped in the sandbox
    if name.endswith(".cache-hit"):
        return ""
    if not keys or keys[0] not in context:
        return _ON_A_PULL_REQUEST.get(name, UNKNOWN)
    value: object = context
    for key in keys:
        value = value.get(key, "") if isinstance(value, Mapping) else UNKNOWN if value == UNKNOWN else ""
    return value if isinstance(value, str) else UNKNOWN
