"""Reads the output of `gh issue list --json number,title,body,labels,state,url`."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, RootModel, model_validator

from subsched_dagster.config import document
from subsched_dagster.config.fields import Positive, matching
from subsched_dagster.config.manifest import MAX_TASKS

MAX_BYTES = 128 << 20
LabelName = Annotated[str, BeforeValidator(lambda label: label.get("name") if isinstance(label, dict) else label)]
State = Annotated[str, AfterValidator(str.strip), matching("(?i)open|closed|merged", "OPEN or CLOSED")]


class ListedIssue(BaseModel):
    number: Positive
    title: str = ""
    body: str | None = None
    labels: tuple[LabelName, ...] | None = None
    state: State = "OPEN"
    url: str | None = None

    @property
    def is_open(self) -> bool:
        return self.state.upper() == "OPEN"

    @property
    def repo(self) -> str | None:
        found = re.search(r"([^/]+/[^/]+)/issues/\d+$", self.url or "")
        return found[1] if found else None


class IssueList(RootModel[Annotated[tuple[ListedIssue, ...], Field(max_length=MAX_TASKS)]]):
    @model_validator(mode="before")
    @classmethod
    def _is_a_list(cls, value: object) -> object:
        if not isinstance(value, list):
            raise ValueError("expected a list, as `gh issue list --json number,title,body,labels,state,url` prints")
        return value


def load_issue_list(path: Path) -> tuple[ListedIssue, ...]:
    return document.load(path, IssueList, MAX_BYTES, is_json=True).root
