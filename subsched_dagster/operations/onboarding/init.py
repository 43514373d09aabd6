"""`subsched init`: writes the settings and the agents' instruction files."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from subsched_dagster.config.providers import BUILT_IN
from subsched_dagster.config.settings import FILE_NAME
from subsched_dagster.config.settings_file import replace_file
from subsched_dagster.errors import InvalidInput
from subsched_dagster.operations.onboarding.drafting.image import base_image
from subsched_dagster.operations.onboarding.drafting.stack import Stack
from subsched_dagster.operations.onboarding.toolchains import detect_stack
from subsched_dagster.operations.origin import forge_origin
from subsched_dagster.operations.projects import refuse_sha256
from subsched_dagster.operations.request import check_repo_flag

_TEMPLATES = Environment(
    loader=PackageLoader("subsched_dagster.operations.onboarding"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def _quoted(value: object) -> str:
    """Write a value as YAML. Text with a backslash gets single quotes, where that starts no escape."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_quoted(key)}: {_quoted(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    text = _plain(value)
    return "'" + text.replace("'", "''") + "'" if re.search(r'["\\]', text) else f'"{text}"'


def _plain(text: str) -> str:
    """Keep a name from the repository's files on one line, and from steering a terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


_TEMPLATES.filters |= {"quoted": _quoted, "comment": _plain}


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

    def account(self) -> list[str]:
        """Say in lines what was taken from where, and what was not."""
        stack, lines = self.stack, list[str]()
        taken = [(_origin(stack, each), f"image {base_image(stack, each)}") for each in stack.toolchains]
        taken += [
            (cited.source, f"{name} {cited.value}") for name in stack.managers if (cited := stack.versions.get(name))
        ]
        taken += [(source, f"system package {name}") for name, source in stack.packages.items()]
        taken += [(source, f"service {name}, {each.image}") for name, (each, source) in stack.services.items()]
        taken += [(cited.source, f"variable {name}") for name, cited in stack.env.items()]
        taken += [(each.source, f"setup: {each.step}") for each in stack.setup]
        taken += [(each.source, f"gate: {each.step}") for each in stack.gate]
        for source in dict.fromkeys(source for source, _ in taken):
            lines += [f"From {source}:", *(f"  {what}" for origin, what in taken if origin == source)]
        lines += [f"Left out {each}." for each in stack.left_out]
        if stack.unasked:
            tools = " and ".join(stack.unasked)
            lines.append(f"`subsched isolation setup` will add the hosts that {tools} downloads from in the image.")
        return [_plain(line) for line in lines]

    @property
    def missing(self) -> list[str]:
        return [_plain(each) for each in self.stack.missing]


def _origin(stack: Stack, toolchain: str) -> str:
    return stack.versions[toolchain].source if toolchain in stack.versions and toolchain != "go" else "the default"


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
