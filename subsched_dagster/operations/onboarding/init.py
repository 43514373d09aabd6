"""`subsched init`: writes the settings and the agents' instruction files."""

import json
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from subsched_dagster.config.providers import BUILT_IN
from subsched_dagster.config.settings import FILE_NAME
from subsched_dagster.config.settings_file import replace_file
from subsched_dagster.errors import InvalidInput
from subsched_dagster.operations.onboarding.toolchains import Stack, detect_stack
from subsched_dagster.operations.origin import forge_origin
from subsched_dagster.operations.projects import refuse_sha256
from subsched_dagster.operations.request import check_repo_flag

_TEMPLATES = Environment(
    loader=PackageLoader("subsched_dagster.operations.onboarding"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["quoted"] = json.dumps


@dataclass(frozen=True)
class Scaffold:
    """The files that `init` would write, and those that it leaves because they exist."""

    root: Path
    stack: Stack
    repo: str | None
    files: dict[str, str]
    skipped: list[str]

    def write(self) -> None:
        for name, text in self.files.items():
            replace_file(self.root / name, text)


def scaffold(root: Path, *, repo: str | None, instructions: list[str], close_issue: bool, force: bool) -> Scaffold:
    """Return the files for a repository, without writing any."""
    if not root.is_dir():
        raise InvalidInput(f"{root} is not a directory")
    check_repo_flag(repo)
    refuse_sha256(root)
    taken = [name for name in (FILE_NAME, *instructions) if (root / name).exists() or (root / name).is_symlink()]
    if FILE_NAME in taken and not force:
        raise InvalidInput(f"{root / FILE_NAME} exists; --force overwrites it")
    origin, api_url, kind = forge_origin(root, ask=True)
    stack, skipped = detect_stack(root), [] if force else taken
    values: dict[str, object] = {"stack": stack, "repo": repo or origin, "api_url": api_url, "close_issue": close_issue}
    values |= {"kind": kind, "providers": BUILT_IN}
    has_agents_md = "AGENTS.md" in instructions or (root / "AGENTS.md").exists()
    templates = {FILE_NAME: "subsched.yaml.j2"}
    templates |= {name: f"{name if has_agents_md else 'AGENTS.md'}.j2" for name in instructions if name not in skipped}
    files = {name: _TEMPLATES.get_template(template).render(values) for name, template in templates.items()}
    return Scaffold(root, stack, repo or origin, files, skipped)
