"""Takes the part of a file that is a test, or that steers tests, from one version of it into another."""

import ast
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import tomlkit

Graft = Callable[[str, str], str]
"""Takes two versions of a file, and returns the first with the second's part in place of its own."""

_PYPROJECT = (
    *(f"tool.{name}" for name in ("pytest", "tox", "poe", "taskipy", "pdm.scripts", "hatch.envs", "pixi.tasks")),
    *("project.entry-points.pytest11", "tool.poetry.plugins.pytest11"),
)
_PACKAGE = ("scripts", "config", "jest", "jest-junit", "vitest", "mocha", "ava", "tap", "babel")
_CARGO = ("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "workspace.default-members")
_INI_SECTION = re.compile(r"^\[(?:tool:pytest|tox:tox|testenv[^\]]*)\].*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
_RUST_TESTS = re.compile(
    r"^#\[cfg\((?:all\()?test\b.*\]\s*(?:#\[.*\]\s*)*(?:pub )?mod \w+(?:;| \{(?s:.*?)(?:^\}|\Z))\n?", re.MULTILINE
)


def _keys(load: Callable[[str], Any], dump: Callable[[Any], str], keys: tuple[str, ...], text: str, other: str) -> str:
    try:
        document, source = (load(each.removeprefix("\ufeff")) if each else dict[str, Any]() for each in (text, other))
        differing = [key for key in keys if _at(document, key) != _at(source, key)]
        for key in differing:
            *tables, last = key.split(".")
            table = document
            for name in tables:
                table = table.setdefault(name, {})
            table.pop(last, None)
            table |= {} if _at(source, key) is None else {last: _at(source, key)}
        return dump(document) if differing else text
    except (ValueError, TypeError, AttributeError, RecursionError):  # no part can be told from the rest
        return other


def _at(document: Any, key: str) -> Any:
    for name in key.split("."):
        document = document.get(name) if isinstance(document, dict) else None
    return document


def _matches(pattern: re.Pattern[str], text: str, other: str) -> str:
    ours, theirs = ([part.strip() for part in pattern.findall(each)] for each in (text, other))
    return text if ours == theirs else "\n".join([pattern.sub("", text), *theirs, ""])


def doctests(text: str, other: str) -> str:
    """Graft the docstrings that hold examples, in the functions and classes that both versions have."""
    content = text.encode(errors="surrogateescape")
    starts = [0]
    for line in content.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    try:
        ours, theirs = dict(_docstrings(text)), dict(_docstrings(other))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text
    for name, node in sorted(ours.items(), key=lambda item: -item[1].lineno):
        wanted = str(theirs[name].value) if name in theirs else ""
        if _examples(wanted) != _examples(str(node.value)):
            start = starts[node.lineno - 1] + node.col_offset
            end = starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)
            content = content[:start] + ascii(wanted).encode() + content[end:]
    return content.decode(errors="surrogateescape")


def _examples(docstring: str) -> list[str]:
    return re.findall(r">>>.*(?:\n[ \t]*\S.*)*", docstring)


def _docstrings(text: str) -> Iterator[tuple[str, ast.Constant]]:
    pending: list[tuple[str, list[ast.stmt]]] = [("", ast.parse(text).body)]
    while pending:
        name, body = pending.pop()
        if body and isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant):
            yield name, body[0].value
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        pending += [(f"{name}.{node.name}", node.body) for node in body if isinstance(node, kinds)]


rust_tests: Graft = partial(_matches, _RUST_TESTS)
RUNNER_SETTINGS: dict[str, Graft] = {
    "pyproject.toml": partial(_keys, tomllib.loads, tomlkit.dumps, _PYPROJECT),
    "Cargo.toml": partial(_keys, tomllib.loads, tomlkit.dumps, _CARGO),
    "package.json": partial(_keys, json.loads, partial(json.dumps, indent=2), _PACKAGE),
    "setup.cfg": partial(_matches, _INI_SECTION),
}
"""By name, the files that hold a runner's settings beside others, such as the dependencies that new code needs."""
