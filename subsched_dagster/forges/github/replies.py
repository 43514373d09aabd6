"""Models the fields of GitHub's issues that subsched reads."""

from typing import Annotated

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from subsched_dagster.forges.shared.api import Label
from subsched_dagster.forges.shared.tracker import Closed


class DependencySummary(BaseModel):
    blocked_by: int
    """Those that are open."""
    total_blocked_by: int


class SubIssueSummary(BaseModel):
    total: int
    completed: int


class MergeMark(BaseModel):
    merged_at: str | None = None


class Issue(BaseModel):
    number: int
    title: str
    body: str | None = None
    html_url: str
    repository_url: str
    state: str
    state_reason: str | None = None
    labels: list[Label | str]
    updated_at: str
    comments: int = 0
    pull_request: MergeMark | None = None
    issue_dependencies_summary: DependencySummary | None = None
    sub_issues_summary: SubIssueSummary | None = None

    @property
    def repo(self) -> str:
        return "/".join(self.repository_url.split("/")[-2:])

    @property
    def label_names(self) -> list[str]:
        return [label if isinstance(label, str) else label.name for label in self.labels]

    @property
    def closed(self) -> Closed:
        if self.state == "open":
            return None
        if self.pull_request:
            return "completed" if self.pull_request.merged_at else "not_planned"
        return "not_planned" if self.state_reason in ("not_planned", "duplicate") else "completed"


class Malformed(BaseModel):
    """An entry of a list of issues that is no valid `Issue`. It keeps the others on its page readable."""

    number: int

    @field_validator("number")
    @classmethod
    def _only_as_sent(cls, number: int, info: ValidationInfo) -> int:
        """Refuse a cached entry, so that its page is asked for again: it may only lack a field that was not kept."""
        if info.mode != "json":
            raise ValueError("cached")
        return number


ListedIssue = Annotated[Issue | Malformed, Field(union_mode="left_to_right")]
