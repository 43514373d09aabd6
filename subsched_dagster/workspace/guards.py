"""Inspects a change before it is published, for credentials, closing keywords, protected paths and size."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from subsched_dagster.sandbox.base import BLANK
from subsched_dagster.text import closing_reference
from subsched_dagster.workspace import diffs
from subsched_dagster.workspace.repository import Repository

# Only shapes that are nothing but a credential. Test data can have them too, so a person may approve a match.
_CREDENTIAL = re.compile(
    r"sk-ant-[a-z]+\d\d-[\w-]{40,}|sk-proj-[\w-]{40,}|gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,}"
    r"|AKIA(?!\w{9}EXAMPLE)[0-9A-Z]{16}|-----BEGIN [A-Z ]*PRIVATE KEY-----"
)
TEXTS = "its title, plan, summary or review"
_NOT_ADDED = re.compile(r"^(?:-|@@).*", re.MULTILINE)
_PLACE = re.compile(r'^(?=diff --git .* "?b/(.*?)"?$|\0)', re.MULTILINE)  # where a file's diff or a commit begins
_LONGEST_SECRET, _BLOCK_CHARACTERS = 64 << 10, 1 << 20
_FOLDERS = "\0"  # stands for gitignore's `/**/`, while other runs of stars are shortened to one
# A setting's `**` crosses folders even inside a name, as in `src/**.py`. In gitignore's syntax that takes two patterns.
_DOUBLE_STARS = {"**/": ("", f"?*{_FOLDERS}"), "**": ("?*", f"*{_FOLDERS}*")}


def without_credentials(text: str, secrets: Iterable[str]) -> str:
    """Return the text with these secrets, and anything shaped like a credential, blanked out."""
    for secret in sorted(secrets, key=len, reverse=True):  # one may contain another
        text = text.replace(secret, BLANK)
    return _CREDENTIAL.sub(BLANK, text)


class Change:
    """The commits and texts that a push would publish. It reads them in blocks, as they may be of any size."""

    def __init__(
        self, repository: Repository, base: str, commit: str, theirs: str | None, texts: Iterable[str]
    ) -> None:
        self._git, self._texts = repository.git, list(texts)
        self._large_files, self._span = repository.contents.large_files, f"{base}...{commit}"
        self._own = [commit, f"^{base}", *([f"^{theirs}"] if theirs else [])]
        self._messages = self._git("log", "--format=%B", *self._own)
        self._files = diffs.summarize(self._git, "log", "--format=", "--no-renames", *self._own)
        self.lines = diffs.changed_lines(self._git, base, commit)

    def closing_keyword(self) -> str | None:
        """Return the words, such as "Fixes #2", with which a commit message would close an issue."""
        return closing_reference(self._messages)

    def find_credentials(self, secrets: Collection[str]) -> tuple[list[str], list[str]]:
        """Return the places that hold one of these secrets, and those that hold anything shaped like a credential."""
        known, shaped = set(), set()
        for place, text in self._published():
            if any(secret in text for secret in secrets):
                known.add(without_credentials(place, secrets))
            if _CREDENTIAL.search(text):
                shaped.add(without_credentials(place, secrets))
        return sorted(known), sorted(shaped)

    def largest_file(self) -> int:
        """Return the size in bytes of the largest changed file that is binary or too large to diff, or else 0."""
        asked = "".join(f"{blob}\n" for blob in self._files.undiffed)
        return max(map(int, self._git("cat-file", "--batch-check=%(objectsize)", stdin=asked).split())) if asked else 0

    def touching(self, patterns: Collection[str]) -> list[str]:
        """Return the paths that some commit changes and one of the patterns covers."""
        return sorted({path for path in self._files.paths for pattern in patterns if covers(pattern, path)})

    @property
    def submodules(self) -> list[str]:
        """The submodules that it adds, moves or removes. A nested repository that ends up as plain files is none."""
        own = set(self._files.submodules)
        return (
            sorted(own & set(diffs.summarize(self._git, "diff", "--no-renames", self._span).submodules)) if own else []
        )

    def _published(self) -> Iterator[tuple[str, str]]:
        """Yield all the text that a push would publish, with its place, including what a later commit removes again."""
        yield "a commit's message", self._messages
        yield from ((TEXTS, text) for text in self._texts)
        place, git = "", replace(self._git, config={**self._git.config, "core.quotePath": "false"})
        for block in git.stream("log", "--patch", "--unified=0", "--format=%x00%an %ae", *self._own):
            rest, *parts = _PLACE.split(_NOT_ADDED.sub("", block))
            yield place, rest
            for path, text in zip(parts[::2], parts[1::2], strict=True):
                yield (place := path or "a commit's author"), text
        for blob, path in dict(zip(self._files.undiffed, self._files.undiffed_paths, strict=True)).items():
            yield from ((path, text) for text in _overlapping(self._git.stream("cat-file", "blob", blob)))
        for pointer, path in self._large_files.added_by(*self._own).items():
            with self._large_files.path(pointer).open(errors="surrogateescape", encoding="utf-8", newline="") as file:
                yield from ((path, text) for text in _overlapping(iter(partial(file.read, _BLOCK_CHARACTERS), "")))


def _overlapping(blocks: Iterable[str]) -> Iterator[str]:
    """Yield each block after the end of the one before, since a secret may lie across the two."""
    before = ""
    for block in blocks:
        yield before + block
        before = block[-_LONGEST_SECRET:]


def covers(pattern: str, path: str) -> bool:
    """Return whether a glob from the settings matches the path, or a folder above it.

    The glob starts at the repository's root. Only `*`, `**` and `?` are special. Case is ignored, as macOS ignores it.
    """
    return any(expression.search(f"{path}/") for expression in _compiled(pattern))


@cache
def _compiled(pattern: str) -> list[re.Pattern[str]]:
    parts = re.split(r"(\*\*/|\*\*(?!\*/))", pattern.rstrip("/").replace("[", r"\["))
    spellings = itertools.product(*(_DOUBLE_STARS.get(part, (part,)) for part in parts))
    globs = (re.sub(r"\*+", "*", "".join(each)).replace(_FOLDERS, "/**/") for each in spellings)
    translated = (GitIgnoreBasicPattern.pattern_to_regex(f"/{glob}/**")[0] for glob in globs)
    # DOTALL, or a line break in a folder's name would hide the files beneath it.
    return [re.compile(expression, re.IGNORECASE | re.DOTALL) for expression in translated if expression]
