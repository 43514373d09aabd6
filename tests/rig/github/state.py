"""Issues and pull requests, and GitHub's rules for changing them. Callers hold the lock."""

import itertools
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from .messages import Refusal

LOGIN = "maintainer"  # whose token it is
CLOSING = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?::\s*|\s+)"
    r"(?:(?P<repo>[\w.-]+/[\w.-]+)?#|GH-|https?://[^/\s]+/(?P<url_repo>[\w.-]+/[\w.-]+)/(?:issues|pull)/)"
    r"(?P<number>\d+)\b",
    re.IGNORECASE,
)


class Ref(NamedTuple):
    repo: str
    number: int


class Event(NamedTuple):
    id: int
    kind: str
    actor: str
    created_at: datetime
    details: dict


@dataclass(kw_only=True, eq=False)
class Issue:
    repo: str
    number: int
    title: str
    body: str | None = None
    labels: list[str] = field(default_factory=list)
    state: str = "open"
    state_reason: str | None = None
    blocked_by: list["Issue"] = field(default_factory=list, repr=False)
    blocking: list["Issue"] = field(default_factory=list, repr=False)
    sub_issues: list["Issue"] = field(default_factory=list, repr=False)
    parent: "Issue | None" = field(default=None, repr=False)
    author: str = LOGIN
    editor: str | None = None  # of the body, like edited_at
    edited_at: datetime | None = None
    events: list[Event] = field(default_factory=list, repr=False)
    id: int = 0
    created_at: datetime | None = None
    updated_at: datetime | None = None
    closed_at: datetime | None = None


@dataclass(kw_only=True, eq=False)
class Pull(Issue):
    head: str
    base: str
    head_sha: str
    base_sha: str
    merged: bool = False
    merge_commit: str | None = None
    draft: bool = False
    reviewers: list[str] = field(default_factory=list)


NO_DRAFTS = "Draft pull requests are not supported in this repository."


def invalid_pull(message=None, field=None):
    error = {"code": "custom", "message": message} if message else {"code": "invalid"}
    return Refusal(422, resource="PullRequest", **error, **({"field": field} if field else {}))


class State:
    def __init__(self, repo, git, beside=None):
        self.id = next(beside.ids) if beside else 4242
        self.ids = beside.ids if beside else itertools.count(self.id + 1)
        self.repo = repo
        self.owner = repo.split("/")[0]
        self.git = git
        self.lock = threading.RLock()
        self.issues = {}
        self.pulls = {}
        self.has_drafts = True
        self.actor = LOGIN  # whose request is being answered
        self.unreadable = set()  # of "checks", "statuses" and "actions": what a fine-grained token lacks
        self.rules = []
        self.may_bypass = False
        self.required_checks = []
        self.writers = {LOGIN, "reviewer"}
        self._event_ids = itertools.count(3_000_001)
        self._items = beside._items if beside else {}  # of every repository; a deleted issue stays as None
        self._last_number = 0
        self._clock = datetime.min.replace(tzinfo=UTC)
        self._default_tip = git.tips()[git.default_branch]

    def tick(self):
        # GitHub's times are in whole seconds, so a burst of changes runs ahead of the wall clock.
        self._clock = max(datetime.now(UTC).replace(microsecond=0), self._clock + timedelta(seconds=1))
        return self._clock

    def touch(self, item):
        item.updated_at = self.tick()

    def find(self, ref):
        repo, number = (self.repo, ref) if isinstance(ref, int) else ref
        key = (repo.lower(), number)
        if key not in self._items:
            raise Refusal(404, "Not Found")
        if self._items[key] is None:
            raise Refusal(410, "This issue was deleted")
        return self._items[key]

    def next_number(self):
        return self._last_number + 1

    def add(self, item):
        key = (item.repo.lower(), item.number)
        if key in self._items:
            raise ValueError(f"{item.repo}#{item.number} is taken")
        self._items[key] = item
        item.id = 9_000_000 + len(self._items)  # unlike the number, so that mixing the two up shows
        self.touch(item)
        item.created_at = item.updated_at
        if item.repo == self.repo:
            (self.pulls if isinstance(item, Pull) else self.issues)[item.number] = item
            self._last_number = max(self._last_number, item.number)
        return item

    def delete(self, number):
        issue = self.issues.pop(number)
        self._items[self.repo.lower(), number] = None
        for other in issue.blocked_by:
            other.blocking.remove(issue)
        for other in issue.blocking:
            other.blocked_by.remove(issue)
        for child in issue.sub_issues:
            child.parent = None
        if issue.parent:
            issue.parent.sub_issues.remove(issue)

    def adopt(self, parent, child):
        if child.parent or child is parent:
            raise ValueError(f"{child.repo}#{child.number} can have only one parent, and not itself")
        child.parent = parent
        parent.sub_issues.append(child)
        self.touch(child)
        self.touch(parent)

    def block(self, issue, blocker):
        if blocker not in issue.blocked_by:
            issue.blocked_by.append(blocker)
            blocker.blocking.append(issue)
            self.touch(blocker)
            self.touch(issue)

    def edit(self, item, **changes):
        for name, value in changes.items():
            setattr(item, name, value)
        self.touch(item)

    def label(self, item, labels, by):
        before, after = item.labels, list(labels)
        self.edit(item, labels=after)
        for kind, names, others in (("unlabeled", before, after), ("labeled", after, before)):
            for name in names:
                if name.lower() not in map(str.lower, others):
                    self._record(item, kind, by, label={"name": name, "color": "ededed"})

    def rewrite(self, item, by, **text):
        title, body = item.title, item.body
        self.edit(item, **text)
        if (item.body or "") != (body or ""):
            item.editor, item.edited_at = by, item.updated_at
        if item.title != title:
            self._record(item, "renamed", by, rename={"from": title, "to": item.title})

    def _record(self, item, kind, actor, **details):
        self.touch(item)
        item.events.append(Event(next(self._event_ids), kind, actor, item.updated_at, details))

    def close(self, item, reason="completed"):
        if item.state == "open":
            self.edit(item, state="closed", state_reason=None if isinstance(item, Pull) else reason)
            item.closed_at = item.updated_at

    def reopen(self, issue):
        if issue.state == "closed":
            self.edit(issue, state="open", state_reason="reopened", closed_at=None)

    def open_pull(self, head, base, title, body, draft=False, author=LOGIN):
        if draft and not self.has_drafts:
            raise invalid_pull(NO_DRAFTS)
        tips = self.sync()
        self._check_text(title, body)
        self._check_branches(tips, head, base)
        pull = Pull(
            repo=self.repo,
            number=self.next_number(),
            title=title,
            body=body,
            head=head,
            base=base,
            head_sha=tips[head],
            base_sha=tips[base],
            draft=draft,
            author=author,
        )
        return self.add(pull)

    def update_pull(self, pull, **changes):
        tips = self.sync()
        title, body, base, state = (
            changes.get(name, getattr(pull, name)) for name in ("title", "body", "base", "state")
        )
        self._check_text(title, body)
        if state not in ("open", "closed"):
            raise invalid_pull(field="state")
        if state == "open" and pull.merged:
            raise invalid_pull("state cannot be changed. The pull request has been merged.", "state")
        if "closed" in (state, pull.state) and base != pull.base:
            raise invalid_pull("Cannot change the base branch of a closed pull request.", "base")
        if state == "open" and (pull.state == "closed" or base != pull.base):
            self._check_branches(tips, pull.head, base)
            self.edit(pull, state="open", closed_at=None, base=base, head_sha=tips[pull.head], base_sha=tips[base])
        self.rewrite(pull, LOGIN, title=title, body=body)
        if state == "closed":
            self.close(pull)

    def merge(self, pull, method, delete_branch):
        self.sync()
        if pull.state != "open" or pull.draft:
            raise Refusal(405, "Pull Request is not mergeable")
        sha = self._land(pull, method)
        pull.merged, pull.merge_commit = True, sha
        self.close(pull)
        if pull.base == self.git.default_branch:
            self._close_named(pull.body or "")
        if delete_branch:
            # As GitHub's "Merging a pull request" says. Deleting it through the API closes them instead.
            for child in self.pulls.values():
                if (child.state, child.base) == ("open", pull.head):
                    self.edit(child, base=pull.base)
            self.git.delete(pull.head)
        self.sync()
        return sha

    def _land(self, pull, method):
        if method == "rebase":
            return self.git.rebase(pull.base, pull.head_sha)
        commits = reversed(self.git.messages(f"{pull.base_sha}..{pull.head_sha}"))
        message = {
            "merge": f"Merge pull request #{pull.number} from {self.owner}/{pull.head}\n\n{pull.title}",
            "squash": "\n\n".join([f"{pull.title} (#{pull.number})", *(f"* {text}" for text in commits)]),
        }[method]
        return self.git.merge(pull.base, pull.head_sha, message, squash=method == "squash")

    def sync(self):
        """Catch up with the real branches, however they moved, and return their tips."""
        tips = self.git.tips()
        for pull in self.pulls.values():
            if pull.state != "open":
                continue
            if pull.head not in tips or pull.base not in tips:
                self.close(pull)
                continue
            pull.base_sha = tips[pull.base]
            if pull.head_sha != tips[pull.head]:
                self.edit(pull, head_sha=tips[pull.head])
        tip = tips[self.git.default_branch]
        if tip != self._default_tip:
            for message in self.git.messages(f"{self._default_tip}..{tip}"):
                self._close_named(message)
            self._default_tip = tip
        return tips

    def _close_named(self, text):
        for found in CLOSING.finditer(text):
            repo = found["repo"] or found["url_repo"] or self.repo
            if item := self._items.get((repo.lower(), int(found["number"]))):
                self.close(item)

    def _check_text(self, title, body):
        if not isinstance(title, str) or not title.strip():
            raise Refusal(422, resource="PullRequest", code="missing_field", field="title")
        if len(title) > 256:
            raise invalid_pull("title is too long (maximum is 256 characters)", "title")
        if len(body or "") > 65_536:
            raise invalid_pull("body is too long (maximum is 65536 characters)", "body")

    def _check_branches(self, tips, head, base):
        for name, branch in (("head", head), ("base", base)):
            if branch not in tips:
                raise invalid_pull(field=name)
        if any((pull.state, pull.head, pull.base) == ("open", head, base) for pull in self.pulls.values()):
            raise invalid_pull(f"A pull request already exists for {self.owner}:{head}.")
        if not self.git.related(tips[base], tips[head]):
            raise invalid_pull(f"The {head} branch has no history in common with {base}")
        if not self.git.messages(f"{tips[base]}..{tips[head]}"):
            raise invalid_pull(f"No commits between {base} and {head}")
