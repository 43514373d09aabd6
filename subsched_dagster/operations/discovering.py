"""Queues a selection's issues, and accounts for each one found."""

from pydantic import BaseModel

from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.registry import repo_setting
from subsched_dagster.operations.queueing import refuse_missing
from subsched_dagster.operations.request import Request
from subsched_dagster.project import Project


class Exclusion(BaseModel):
    issue_number: int
    reason: str
    labels: tuple[str, ...]


class Discovery(BaseModel):
    discovered: int
    """The open issues that are selected and not excluded."""
    issue_numbers: list[int]
    excluded: list[Exclusion]
    dry_run: bool
    new: int
    """How many of them were not in the queue."""


def discover(project: Project, request: Request, *, dry_run: bool) -> Discovery:
    """Queue the selected issues, and report on them. A dry run queues nothing, unlike that of `run`."""
    if not project.repo_slug:
        setting = repo_setting(project.settings)
        raise InvalidInput(f"name a repository with {setting} in {project.checkout.settings_file}")
    found = project.forge.tracker.selected(request.effective_selection)
    with project.store.read() as ledger:
        known = set(ledger.keys(project.name))
    refuse_missing(project.repo_slug, request.effective_selection, found.keys() | known)
    excluding = {key: request.settings.forge.excluding(found[key].labels) for key in sorted(found, key=int)}
    eligible = [key for key, label in excluding.items() if not label]
    if not dry_run:
        request.queue(request.admit(project.home, None, lambda _: None), dry=True)
    return Discovery(
        discovered=len(eligible),
        issue_numbers=list(map(int, eligible)),
        excluded=[
            Exclusion(issue_number=int(key), reason=f"it has the excluded label {label}", labels=found[key].labels)
            for key, label in excluding.items()
            if label
        ],
        dry_run=dry_run,
        new=len(set(eligible) - known),
    )
