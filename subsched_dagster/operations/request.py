"""Turns the flags of `run`, `up` and `allow` into a checked project and selection."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from subsched_dagster.config.fields import RepoSlug
from subsched_dagster.config.forge import Selection
from subsched_dagster.config.manifest import Manifest, load_manifest
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.registry import repo_setting
from subsched_dagster.home import Home
from subsched_dagster.loops.following import follow_pull_requests
from subsched_dagster.operations import preflight
from subsched_dagster.operations.integration import prepare_integration_branch
from subsched_dagster.operations.projects import configure_project, describe
from subsched_dagster.operations.query import read_query
from subsched_dagster.operations.queueing import queue_issues, queue_manifest
from subsched_dagster.project import Project, settings_of
from subsched_dagster.scheduling.grant import Consents
from subsched_dagster.scheduling.project_state import ProjectState


@dataclass(frozen=True)
class Request:
    """What the operator has asked to have worked on."""

    described: ProjectState
    settings: Settings
    selection: Selection | None
    """None if the settings select the tasks."""
    manifest: Manifest | None

    @property
    def effective_selection(self) -> Selection:
        return self.selection or self.settings.forge.selection

    def __str__(self) -> str:
        repo = None if self.manifest else self.described.repo or self.settings.forge.repo
        return f"{self.effective_selection}{f' in {repo}' if repo else ''}"

    def admit(
        self, home: Home, consents: Consents | None, say: Callable[[str], None], *, needs_tasks: bool = True
    ) -> Project:
        """Configure the project, check that it is ready for this work, and return it.

        Without consents nothing will start, so nothing has to be ready.
        """
        project = configure_project(home, self.described)
        if needs_tasks and not self.manifest and not project.repo_slug:
            setting = repo_setting(project.settings)
            raise InvalidInput(f"name a repository with {setting} or --repo owner/name, or pass --manifest FILE")
        if consents:
            preflight.check_consents(project.settings, consents)
            preflight.check_ready(project, self.manifest, say)
            if self.manifest:
                for notice in prepare_integration_branch(project):
                    say(notice)
        return project

    def queue(self, project: Project, *, dry: bool) -> list[str]:
        """Queue the requested tasks, and return notices for the operator."""
        if self.manifest:
            return queue_manifest(project, self.manifest)
        # Naming a cancelled issue revives it, unless a dry run would start it that way under another's grant.
        revive = self.selection is not None and not (dry and project.situation().grants)
        notices = queue_issues(project, self.selection or project.settings.forge.selection, revive=revive)
        follow_pull_requests(project)
        return notices


def read_request(
    directory: Path,
    *,
    config: Path | None = None,
    repo: str | None = None,
    labels: str | None = None,
    issues: str | None = None,
    manifest: Path | None = None,
    query: str | None = None,
) -> Request:
    """Read and check every input. Nothing is changed."""
    if sum(flag is not None for flag in (labels, issues, manifest)) > 1:
        raise InvalidInput("choose one of --label, --issues and --manifest")
    check_repo_flag(repo)
    described = describe(directory, config, repo)
    settings, asked = settings_of(described), None
    if query is not None:
        parsed = read_query(query, {"ai-ready", *settings.forge.include_labels})
        check_repo_flag(parsed.repo)
        described, asked = described.but(repo=repo or parsed.repo), parsed.selection
    if manifest:
        loaded = load_manifest(manifest)
        keys = frozenset(entry.id for entry in loaded.tasks)
        return Request(described, settings, Selection(mode="manifest", keys=keys), loaded)
    flagged = _by_label(labels) if labels is not None else _by_number(issues)
    return Request(described, settings, flagged or asked, None)


def check_repo_flag(repo: str | None) -> None:
    try:
        TypeAdapter(RepoSlug | None).validate_python(repo)
    except ValidationError:
        raise InvalidInput(f"--repo: expected owner/name, such as acme/app (found {repo!r})") from None


def _by_label(labels: str) -> Selection:
    if not (names := tuple(filter(None, map(str.strip, labels.split(","))))):
        raise InvalidInput("--label: expected one or more labels, such as ai-ready,backend")
    return Selection(mode="label", labels=names)


def _by_number(issues: str | None) -> Selection | None:
    if issues is None:
        return None
    if issues.strip().lower() == "all-open":
        return Selection(mode="all-open")
    numbers = issues.replace(",", " ").split()
    if not numbers or not all(re.fullmatch(r"#?0*[1-9][0-9]{0,9}", number) for number in numbers):
        raise InvalidInput(f"--issues: expected numbers such as 1,2, or all-open (found {issues!r})")
    return Selection(mode="list", keys=frozenset(number.lstrip("#0") for number in numbers))
