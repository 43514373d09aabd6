"""The `forge` or `github` section of `subsched.yaml`, and the selection of tasks that it or a flag makes."""

from collections.abc import Iterable
from itertools import groupby
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, field_validator, model_validator

from subsched_dagster.config.faults import Misfit
from subsched_dagster.config.fields import (
    AbsolutePath,
    BranchName,
    Label,
    Positive,
    RepoSlug,
    Section,
    listed,
    matching,
)

ALWAYS_EXCLUDED = "security-sensitive"
DEFAULT_PREFIX = "subsched/"
ApiUrl = Annotated[
    str,
    matching(r"https?://[^\s@?#/]+(/[^\s?#]*)?", "a URL without credentials, such as https://github.example/api/v3"),
    AfterValidator(lambda url: url.rstrip("/")),
]


BranchPrefix = Annotated[
    str, matching(r"(?!.*(\.\.|//|/\.|\.lock/))\w[\w./+-]{0,99}", "the start of a branch's name, such as bot/")
]
Login = Annotated[
    str,
    AfterValidator(lambda login: login.strip().removeprefix("@")),
    matching(r"[\w.-]+(\[bot\]|/[\w.-]+)?", "one login, such as octocat, a bot's, or a team as org/team"),
]


class Selection(BaseModel, frozen=True):
    """Says which tasks to work on."""

    mode: Literal["label", "all-open", "list", "manifest"]
    labels: tuple[str, ...] = ()
    keys: frozenset[str] = frozenset()
    """For a label or all open issues, any keys narrow the selection to them."""
    without: frozenset[str] = frozenset()

    def admits(self, key: str) -> bool:
        return key not in self.without and (not self.keys or key in self.keys)

    def __str__(self) -> str:
        limits = f" among {_spans(self.keys)}" if self.keys and self.mode in ("label", "all-open") else ""
        limits += f", except {_spans(self.without)}" if self.without else ""
        match self.mode:
            case "label":
                return f"issues labelled {' and '.join(self.labels)}{limits}"
            case "list":
                return "issues " + ", ".join(f"#{key}" for key in sorted(self.keys, key=int))
            case "all-open":
                return f"all open issues{limits}"
            case "manifest":
                return "the task of a manifest" if len(self.keys) == 1 else f"the {len(self.keys)} tasks of a manifest"


def _spans(keys: Iterable[str]) -> str:
    """Write issue numbers with consecutive ones as a range, such as `#1-#3, #7`."""
    runs = groupby(enumerate(sorted(map(int, keys))), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"#{span[0]}-#{span[-1]}" if span[1:] else f"#{span[0]}" for span in spans)


class Completion(Section):
    create_pr: bool = True
    """When false nothing is pushed, and a task is complete once it passes the gate."""
    close_issue: bool = False
    """Add `Closes #N.` to the pull request, so that its merge closes the issue."""


class PullRequests(Section):
    draft: bool = False
    """Open each pull request as a draft."""
    reviewers: Annotated[tuple[Login, ...], BeforeValidator(listed)] = ()
    """Who is asked to review a new pull request: logins, and teams as `org/team`."""
    labels: Annotated[tuple[Label, ...], BeforeValidator(listed)] = ()
    """The labels that a new pull request gets."""
    branch_prefix: BranchPrefix = DEFAULT_PREFIX
    """What comes before `issue-N` in a branch's name. A branch that has been pushed keeps its name."""


class App(Section):
    id: Annotated[str, matching(r"[\w.]+", "the App's ID or client ID, from its settings page")]
    """The App's ID, or its client ID."""
    private_key_file: AbsolutePath
    """The `.pem` file that GitHub made for it. Keep it outside the repository."""


class GitHubSettings(Section):
    repo: RepoSlug | None = None
    """The repository, as `owner/name`."""
    api_url: ApiUrl = "https://api.github.com"
    """The REST API's address; differs on GitHub Enterprise and on Gitea."""
    base_branch: BranchName | None = None
    """What work starts from and pull requests target; by default the repository's default branch."""
    mode: Literal["label", "all-open", "list"] = "label"
    """How issues are selected."""
    include_labels: tuple[Label, ...] = ("ai-ready",)
    """In label mode, an issue needs all of these."""
    exclude_labels: tuple[Label, ...] = ("blocked", "human-only", ALWAYS_EXCLUDED)
    """Any of these keeps an issue out. `security-sensitive` always does."""
    issues: tuple[Positive, ...] = ()
    """In list mode, the issues' numbers."""
    status_comments: bool = True
    """Keep a status comment on each issue, and announce each hold with a comment and a label."""
    completion: Completion = Completion()
    pull_requests: PullRequests = PullRequests()
    review_bots: Annotated[tuple[Login, ...], BeforeValidator(listed)] = ()
    """Bots whose comments on a pull request are acted on like a writer's."""
    app: App | None = None
    """A GitHub App to act as, in place of a person's token."""

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if self.mode == "label" and not self.include_labels:
            raise Misfit(["include_labels"], "label mode needs at least one label; or set mode: all-open")
        if self.mode == "list" and not self.issues:
            raise Misfit(["mode"], "list mode needs issues, such as issues: [1, 2]")
        if self.mode != "list" and self.issues:
            raise Misfit(["issues"], "would be ignored; set mode: list")
        if len(set(self.issues)) < len(self.issues):
            raise Misfit(["issues"], "list each issue once")
        return self

    @property
    def selection(self) -> Selection:
        labels = self.include_labels if self.mode == "label" else ()
        return Selection(mode=self.mode, labels=labels, keys=frozenset(map(str, self.issues)))

    def excluding(self, labels: Iterable[str]) -> str | None:
        """Return the first of these labels that keeps an issue out, if any."""
        excluded = {label.casefold() for label in (*self.exclude_labels, ALWAYS_EXCLUDED)}
        return next((label for label in labels if label.casefold() in excluded), None)


class ForgeSettings(GitHubSettings):
    kind: Literal["github", "gitea"] = "github"
    """Which forge it is. For Forgejo, write `gitea`."""

    @field_validator("kind", mode="before")
    @classmethod
    def _forgejo_is_a_gitea(cls, kind: object) -> object:
        if str(kind).lower() == "forgejo":
            raise ValueError("Forgejo has Gitea's API, so write kind: gitea")
        return kind

    @model_validator(mode="after")
    def _address_fits_the_kind(self) -> Self:
        """Refuse a mismatch, which would send one forge's token to the other."""
        is_gitea_api = self.api_url.endswith("/api/v1")
        if self.kind == "github" and is_gitea_api:
            raise Misfit(["kind"], "api_url is that of a Gitea; set kind: gitea")
        if self.kind != "github" and self.app:
            raise Misfit(["app"], "only GitHub has Apps; on Gitea, give GITEA_TOKEN the token of a bot's account")
        if self.kind != "github" and not is_gitea_api:
            given = self.api_url if "api_url" in self.model_fields_set else None
            raise Misfit(["api_url"], "expected your server's API, such as https://git.example.com/api/v1", given)
        return self
