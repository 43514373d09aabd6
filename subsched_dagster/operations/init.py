"""`subsched init`: writes the settings and the agents' instruction files."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from subsched_dagster.config.settings import FILE_NAME
from subsched_dagster.errors import InvalidInput
from subsched_dagster.operations.request import check_repo_flag
from subsched_dagster.operations.settings_file import replace_file
from subsched_dagster.operations.stacks import Stack, detect_stack
from subsched_dagster.workspace.git import Git

_REMOTE = re.compile(r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?::\d+)?[:/]+(?P<repo>[\w-]+/[\w.-]+?)(?:\.git)?/?")
_TEMPLATES = Environment(
    loader=PackageLoader("subsched_dagster.operations"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["quoted"] = json.dumps


@dataclass(frozen=True)
class Scaffold:
    root: Path
    stack: Stack
    repo: str | None
    files: dict[str, str]
    skipped: list[str]

    def write(self) -> None:
        for name, text in self.files.items():
            replace_file(self.root / name, text)


def scaffold(root: Path, *, repo: str | None, instructions: list[str], close_issue: bool, force: bool) -> Scaffold:
    """Plans the files, and writes nothing."""
    if not root.is_dir():
        raise InvalidInput(f"{root} is not a directory")
    check_repo_flag(repo)
    taken = [name for name in (FILE_NAME, *instructions) if (root / name).exists() or (root / name).is_symlink()]
    if FILE_NAME in taken and not force:
        raise InvalidInput(f"{root / FILE_NAME} exists; --force overwrites it")
    origin, api_url = _origin(root)
    stack, skipped = detect_stack(root), [] if force else taken
    values = {"stack": stack, "repo": repo or origin, "api_url": api_url, "close_issue": close_issue}
    has_agents_md = "AGENTS.md" in instructions or (root / "AGENTS.md").exists()
    templates = {FILE_NAME: "subsched.yaml.j2"}
    templates |= {name: f"{name if has_agents_md else 'AGENTS.md'}.j2" for name in instructions if name not in skipped}
    files = {name: _TEMPLATES.get_template(template).render(values) for name, template in templates.items()}
    return Scaffold(root, stack, repo or origin, files, skipped)


def _origin(root: Path) -> tuple[str | None, str | None]:
    """The repository, and the API's address if it is not github.com's."""
    found = _REMOTE.fullmatch(Git(root, as_operator=True).attempt("remote", "get-url", "origin").stdout.strip())
    host = found["host"].lower() if found else ""
    if not found or not re.search(r"github|\bghe\b", host):
        return None, None
    if re.fullmatch(r"(.+\.)?github\.com(-.*)?", host) or "." not in host:  # or an alias for it in the SSH config
        return found["repo"], None
    return found["repo"], f"https://api.{host}" if host.endswith(".ghe.com") else f"https://{host}/api/v3"
