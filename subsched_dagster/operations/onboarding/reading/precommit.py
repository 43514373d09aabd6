"""Reads the linters that `.pre-commit-config.yaml` pins. pre-commit itself cannot run without a network."""

import re
import shlex
from dataclasses import dataclass

from subsched_dagster.operations.onboarding.reading.files import Files, items, scalar, table, words

FILE = ".pre-commit-config.yaml"
# The hooks that do the same when they are run on the whole repository.
_HOOKS = {
    "ruff": "ruff check --no-fix",
    "ruff-check": "ruff check --no-fix",
    "ruff-format": "ruff format --check",
    "black": "black --check",
}
_REWRITES = re.compile(r"--(fix|unsafe-fixes|exit-non-zero-on-\w+|show-fixes|check)")


@dataclass(frozen=True)
class Hook:
    requirement: str
    command: str


def has_own_ci(files: Files) -> bool:
    """Say whether pre-commit's own service checks the pull requests."""
    return "ci" in files.yaml(FILE)


def hook_names(files: Files) -> list[str]:
    sources = map(table, items(files.yaml(FILE).get("repos")))
    return [scalar(table(hook).get("id")) for source in sources for hook in items(source.get("hooks"))]


def read_hooks(files: Files) -> list[Hook]:
    settings, found = files.yaml(FILE), []
    # A revision that is frozen to a commit has its version in a comment.
    frozen = dict(re.findall(r"rev:\s*(\w{40})\s*#\s*frozen:\s*(\S+)", files.text(FILE)))
    for source in map(table, items(settings.get("repos"))):
        revision = scalar(source.get("rev"))
        version = re.fullmatch(r"v?(\d+(?:\.\d+)+)", frozen.get(revision, revision))
        for hook in map(table, items(source.get("hooks"))):
            command, options = _HOOKS.get(scalar(hook.get("id"))), words(hook.get("args"))
            if not (command and version) or "stages" in hook or "--fix-only" in options:
                continue
            if _sees_all(files, settings) and _sees_all(files, hook):
                options = [word for word in options if not _REWRITES.fullmatch(word)]
                found.append(Hook(f"{command.split()[0]}=={version[1]}", f"{command} {shlex.join([*options, '.'])}"))
    return found


def _sees_all(files: Files, filters: dict[str, object]) -> bool:
    only, without = scalar(filters.get("files")), scalar(filters.get("exclude")) or "^$"
    sources = (path for path in files.paths if path.endswith((".py", ".pyi", ".ipynb")))
    try:
        return all(re.search(only, path) and not re.search(without, path) for path in sources)
    except re.error:
        return False
