"""What must hold of a change before it is published."""

import re
from collections.abc import Collection, Iterable

from subsched_dagster.text import closing_reference
from subsched_dagster.workspace.repository import Repository

# Only shapes that are nothing but a credential. Test data can have them too, so a person may approve a match.
_CREDENTIAL = re.compile(
    r"sk-ant-[a-z]+\d\d-[\w-]{40,}|sk-proj-[\w-]{40,}|gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,}"
    r"|AKIA(?!\w{9}EXAMPLE)[0-9A-Z]{16}|-----BEGIN [A-Z ]*PRIVATE KEY-----"
)
BLANK = "[credential]"


def without_credentials(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, BLANK)
    return _CREDENTIAL.sub(BLANK, text)


class Change:
    def __init__(
        self, repository: Repository, base: str, commit: str, theirs: str | None, texts: Iterable[str]
    ) -> None:
        git, own = repository.git, [commit, f"^{base}", *([f"^{theirs}"] if theirs else [])]
        self._messages = git("log", "--format=%B", *own)
        # Every commit is published, so a secret that a later one removes still counts.
        patches = git("log", "--patch", "--text", "--unified=0", "--format=%an %ae", *own)
        added = (line for line in patches.split("\n") if not line.startswith(("-", "@@")))
        self._published = "\n".join([self._messages, *added, *texts])
        self._paths = git("log", "--name-only", "--no-renames", "-z", "--format=", *own).replace("\n", "\0").split("\0")
        counts = (line.split("\t")[:2] for line in git("diff", "--numstat", f"{base}...{commit}").splitlines())
        self.lines = sum(int(count) for pair in counts for count in pair if count.isdecimal())

    def closing_keyword(self) -> str | None:
        return closing_reference(self._messages)

    def holds_any_of(self, secrets: Collection[str]) -> bool:
        return any(secret in self._published for secret in secrets)

    def looks_secret(self) -> bool:
        return bool(_CREDENTIAL.search(self._published))

    def touching(self, patterns: Collection[str]) -> list[str]:
        return sorted({path for path in self._paths if path for pattern in patterns if covers(pattern, path)})


def covers(pattern: str, path: str) -> bool:
    """The path, or a folder above it, matches. Case is ignored, as macOS ignores it."""
    expression = re.escape(pattern.rstrip("/")).replace(r"\*\*/", "(?:[^/]+/)*").replace(r"\*\*", ".+")
    expression = expression.replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    return re.match(f"{expression}(?:/|$)", path, re.IGNORECASE) is not None
