"""A repository's files, as data."""

import json
import os
import posixpath
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from subsched_dagster.errors import InvalidInput
from subsched_dagster.workspace.git import Git

MAX_BYTES = 32 << 20
_NOT_ITS_OWN = ("node_modules", "venv", "vendor", "target", "__pycache__", "site-packages")
_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n)*[}\]])', re.DOTALL)


class _Loader(yaml.BaseLoader):
    """Keeps every value as text, so that 3.10 is not 3.1, and merges `<<` keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        own: dict[Any, Any] = super().construct_mapping(node, deep)
        inherited: list[dict[Any, Any]] = [table(each) for each in reversed(items(own.pop("<<", [])))]
        return {key: value for each in [*inherited, own] for key, value in each.items()}


@dataclass
class Files:
    """Paths are from the repository's root. One that leads outside it, also by a link, does not exist."""

    root: Path
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why each file that was passed over could not be parsed."""

    def has(self, *parts: str) -> bool:
        with suppress(OSError, ValueError, RuntimeError):
            path = self.root.joinpath(*parts).resolve()
            return path.is_relative_to(self.root.resolve()) and path.is_file()
        return False

    def text(self, *parts: str) -> str:
        if self.has(*parts):
            with suppress(OSError), self.root.joinpath(*parts).open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(MAX_BYTES)
        return ""

    def is_folder(self, path: str) -> bool:
        return not path.startswith(("/", "..")) and os.path.isdir(self.root / path)

    def git(self, *args: str) -> str:
        """Return git's answer about the operator's checkout, or nothing."""
        done = Git(self.root, as_operator=True).attempt(*args)
        return "" if done.returncode else done.stdout.strip()

    def is_tracked(self, path: str) -> bool:
        return self.has(path) and bool(self.git("ls-files", "--", path))

    def is_ignored(self, path: str) -> bool:
        return bool(self.git("check-ignore", "--", path))

    def first(self, directory: str, *names: str) -> str | None:
        return next((join(directory, name) for name in names if self.has(directory, name)), None)

    def nearest(self, directory: str, *names: str) -> str | None:
        """Return the path of one of these files in this folder, or else in the closest above it."""
        found = self.first(directory, *names)
        return found if found or not directory.strip("/") else self.nearest(posixpath.dirname(directory), *names)

    @cached_property
    def paths(self) -> list[str]:
        """The files down to four folders deep, the shallowest first, without hidden folders and dependencies."""
        found: list[str] = []
        level = [self.root]
        for _ in range(5):
            entries = [entry for folder in level for entry in _entries(folder) if not entry.is_symlink()]
            found += [entry.relative_to(self.root).as_posix() for entry in entries if entry.is_file()]
            level = [
                each for each in entries if each.is_dir() and each.name[0] != "." and each.name not in _NOT_ITS_OWN
            ]
        return found

    def manifest(self, *parts: str) -> dict[str, Any]:
        """Parse a package's own JSON or TOML file, without which nothing can be installed."""
        try:
            text = self.text(*parts).strip()
            return dict((json.loads if parts[-1].endswith(".json") else tomllib.loads)(text)) if text else {}
        except (ValueError, TypeError, RecursionError) as error:
            raise InvalidInput(f"{self.root.joinpath(*parts)}: {error}") from None

    def yaml(self, path: str) -> dict[str, Any]:
        return self._parsed(path, lambda text: yaml.load(text, _Loader))

    def commented_json(self, path: str) -> dict[str, Any]:
        return self._parsed(path, lambda text: json.loads(_JSON_EXTRAS.sub(r"\1", text)))

    def _parsed(self, path: str, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            return table(parse(text)) if (text := self.text(path)).strip() else {}
        except (ValueError, yaml.YAMLError, RecursionError) as error:
            self.unreadable[path] = " ".join(str(error).split())[:120]
            return {}


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []


def join(*parts: str) -> str:
    """Join paths. The repository's root is the empty one."""
    path = posixpath.normpath(posixpath.join("", *parts))
    path = re.sub(r"^/workspace(/|$)", "", path)
    return "" if path == "." else path


def table(document: object, *keys: str) -> dict[str, Any]:
    """Return the table at these nested keys, or an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def items(value: object) -> list[Any]:
    """Return a value that may be a list, a single entry or nothing, as a list."""
    return value if isinstance(value, list) else [value] if value else []


def words(value: object) -> list[str]:
    return [each for each in items(value) if isinstance(each, str)]


def scalar(value: object) -> str:
    return value if isinstance(value, str) else ""


def variables(value: object) -> dict[str, str]:
    """Return variables that are written as a table, or as a list of NAME=VALUE."""
    if isinstance(value, dict):
        return {name: each for name, each in value.items() if isinstance(each, str)}
    return {name: rest for name, mark, rest in (each.partition("=") for each in words(value)) if mark}
