"""Shows a change in a comment, for the person who is asked to approve it."""

import re

from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.stages.gate.guards import known_secrets
from subsched_dagster.text import code_span, fenced, inert, legible
from subsched_dagster.workspace.diffs import start_of_diff
from subsched_dagster.workspace.guards import covers, without_credentials

_MAX_FILES, _MAX_NAMES = 40, 10


def shown_diff(project: Project, task: Task, base: str, commit: str, limit: int) -> str:
    """Return the diff, the protected files first, in at most about `limit` characters. What it leaves out is named."""
    repository, secrets = project.repository, known_secrets(project, task)
    paths = [path for path in repository.diff(base, commit, "--name-only", "--no-renames", "-z").split("\0") if path]
    paths.sort(key=lambda path: not any(covers(pattern, path) for pattern in project.settings.protected_paths))
    parts, secret, cut = [], [], []
    for place, path in enumerate(paths):
        if limit <= 0 or place >= _MAX_FILES:
            cut += paths[place:]
            break
        diff = start_of_diff(repository.git, base, commit, "--no-renames", paths=[path])
        if without_credentials(diff, secrets) != diff:
            secret.append(path)
            continue
        text = _legible(re.sub(r"\A(?:(?:diff|index|---|\+\+\+) .*\n|(?:new|old|deleted) .*\n)*", _modes, diff))
        cut += [path] if len(text) > limit else []
        parts.append(f"{code_span(inert(_legible(path)))}\n\n{fenced(text[:limit], 'diff')}")
        limit -= len(parts[-1])
    parts += [f"Not shown, for what looks like a credential: {_names(secret, secrets)}."] if secret else []
    parts += [f"**Cut or left out for its size:** {_names(cut, secrets)}."] if cut else []
    return "\n\n".join([*parts, f"`subsched checkout {task.key}` has all of it."] if secret or cut else parts)


def _modes(header: re.Match[str]) -> str:
    """Return those lines of a file's header that its name does not say."""
    return "".join(re.findall(r"^(?:new|old|deleted) .*\n", header[0], re.MULTILINE))


def _legible(text: str) -> str:
    """Spell out the characters that a reader would not see, and break up what would make the fence too long."""
    return legible(text).replace("`" * 20, "`" * 19 + r"\x60")


def _names(paths: list[str], secrets: list[str]) -> str:
    names = ", ".join(code_span(inert(without_credentials(path, secrets))) for path in paths[:_MAX_NAMES])
    return names + (f" and {len(paths) - _MAX_NAMES} more" if paths[_MAX_NAMES:] else "")
