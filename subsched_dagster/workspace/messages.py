"""Writes the messages of the commits that subsched makes itself, of work that an agent has left uncommitted."""

import re
from collections.abc import Iterator

from subsched_dagster.lifecycle.outcome import Outcome, Verdict
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import inert, one_line
from subsched_dagster.workspace.repository import Repository

UNNAMED = "Work that was not committed"
"""The message of such a commit until `named` has replaced it."""
MAX_SUBJECT = 100
_OURS = "Committed by subsched for"
_CONVENTIONAL = re.compile(r"(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\(.+\))?!?: ")
_PLEASANTRY = re.compile(
    r"(thanks?|good|great|nice|fair|done|sure|yes|no|ok|okay|agreed|sorry|right|you)\b(?![-\w])", re.IGNORECASE
)
_VERBS = {"A": "Add", "D": "Remove"}


def named(repository: Repository, commit: str, task: Task, outcome: Outcome | None) -> str:
    """Return the commit with a message that says what it does, if it is still `UNNAMED`."""
    git = repository.git
    history = git("log", "--first-parent", "-20", "--format=%s", commit).split("\n")
    if history[0] != UNNAMED:
        return commit
    parent, earlier = git("rev-parse", f"{commit}^"), history[1:]
    is_whole = parent == task.commits.base
    conventional = 2 * sum(bool(_CONVENTIONAL.match(each)) for each in earlier[:10]) >= len(earlier[:10]) > 0
    subjects = [
        inert(f"chore: {each[0].lower()}{each[1:]}" if conventional and not _CONVENTIONAL.match(each) else each)
        for each in (*_said(task, outcome, is_whole=is_whole), _by_files(repository, parent, commit))
    ]
    subject = next((each for each in subjects if is_whole or each not in earlier), f"{subjects[-1]} again")
    return git("commit-tree", repository.tree(commit), "-p", parent, stdin=f"{subject}\n\n{_OURS} {task.name}.\n")


def only_subject(repository: Repository, task: Task) -> str | None:
    """Return the subject of the one commit that agents have made for a task. None if they made none, or several."""
    commits = task.commits
    assert commits.verified
    others = [f"^{each}" for each in (commits.base, commits.theirs) if each]
    own = ("--no-merges", "--invert-grep", f"--grep=^{_OURS}", "--grep=^Apply what `", commits.verified, *others)
    subjects = repository.git("log", "--format=%s", *own).split("\n")
    return subjects[0] or None if len(subjects) == 1 else None


def _said(task: Task, outcome: Outcome | None, *, is_whole: bool) -> Iterator[str]:
    """Yield the words that could be the subject, the best first. `is_whole`: the commit is all of the task's work."""
    if outcome and is_whole and outcome.title:
        yield one_line(outcome.title, MAX_SUBJECT)
    if is_whole and not task.is_issue:  # a manifest says what to do, where an issue says what is wrong
        yield f"{one_line(task.text.title, MAX_SUBJECT)} ({task.name})"
    if outcome and outcome.verdict is Verdict.SUCCESS and task.spec.command is None:
        # A summary is of the whole change, so it fits a part only if that is all that this call has added.
        fits = is_whole or (task.commits.head and not outcome.title and outcome.summary != task.summary)
        yield from filter(None, map(_first_sentence, (outcome.reply, outcome.summary if fits else "")))


def _first_sentence(markdown: str) -> str | None:
    line = next((line for line in markdown.splitlines() if line.strip() and not line.startswith("#")), "")
    sentences = re.split(r"[.!:](?:\s*$|\s+(?=[A-Z]))", one_line(line, 1000).lstrip("-*> "))
    sentence = next((each for each in sentences if not _PLEASANTRY.match(each)), "")
    return sentence if " " in sentence and sentence[0].isalnum() and len(sentence) <= MAX_SUBJECT else None


def _by_files(repository: Repository, parent: str, commit: str) -> str:
    fields = repository.git("diff", "--name-status", "--no-renames", "-z", parent, commit).split("\0")[:-1]
    kinds, paths = set(fields[::2]), [one_line(path, 40) for path in fields[1::2]]
    verb = _VERBS.get(kinds.pop(), "Update") if len(kinds) == 1 else "Update"
    return f"{verb} {' and '.join(paths)}" if len(paths) < 3 else f"{verb} {paths[0]} and {len(paths) - 1} more files"
