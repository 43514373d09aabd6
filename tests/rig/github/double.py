"""The double as a test sees it: what a person does on GitHub."""

import copy
import uuid

from .service import Service, locked
from .state import LOGIN, Issue, Ref
from .tokens import App


class GitHubDouble(Service):
    @locked
    def add_issue(
        self, title, body="", labels=("ai-ready",), blocked_by=(), number=None, author=LOGIN, labelled_by=None
    ):
        blockers = [self._state.find(ref) for ref in blocked_by]
        number = number or self._state.next_number()
        issue = self._state.add(Issue(repo=self.repo, number=number, title=title, body=body, author=author))
        self._state.label(issue, labels, labelled_by or author)
        for blocker in blockers:
            self._state.block(issue, blocker)
        return number

    @locked
    def add_foreign_issue(self, repo, number, state="open"):
        issue = self._state.add(Issue(repo=repo, number=number, title=f"An issue of {repo}"))
        if state == "closed":
            self._state.close(issue)
        return Ref(repo, number)

    @locked
    def block(self, number, by):
        self._state.block(self._state.find(number), self._state.find(by))

    @locked
    def add_sub_issue(self, parent, child):
        self._state.adopt(self._state.find(parent), self._state.find(child))

    @locked
    def set_labels(self, number, labels, by=LOGIN):
        self._state.label(self._state.find(number), labels, by)

    @locked
    def edit_issue(self, number, title=..., body=..., by=LOGIN):
        changes = {name: value for name, value in (("title", title), ("body", body)) if value is not ...}
        self._state.rewrite(self._state.find(number), by, **changes)

    @locked
    def close_issue(self, number, reason="completed"):
        self._state.close(self._state.find(number), reason)

    @locked
    def reopen_issue(self, number):
        self._state.reopen(self._state.find(number))

    @locked
    def delete_issue(self, number):
        self._state.delete(number)

    @locked
    def add_pull(self, branch, title, body="", base=None, author=LOGIN):
        """Open a pull request; a branch that does not exist yet is made, with one empty commit."""
        if self.tip(branch) is None:
            self.commit(branch, {}, f"Start {branch}")
        return self._state.open_pull(branch, base or self.default_branch, title, body, author=author).number

    @locked
    def merge(self, number, method="merge", delete_branch=False):
        return self._state.merge(self.pulls[number], method, delete_branch)

    @property
    def merging(self):
        return self._rest.merging

    @locked
    def run_queue(self):
        self.merging.run_queue()

    def try_merge(self, number):
        return bool(self.merge(number))

    @locked
    def delete_branch(self, branch):
        self._git.delete(branch)
        self._state.sync()

    def make_private(self):
        """It is so from the start."""

    def refuse_drafts(self):
        self._state.has_drafts = False

    @locked
    def mark_ready(self, number):
        self.pulls[number].draft = False

    @locked
    def edit_pull(self, number, **changes):
        self._state.update_pull(self.pulls[number], **changes)

    @locked
    def close_pull(self, number):
        self._state.update_pull(self.pulls[number], state="closed")

    @locked
    def reopen_pull(self, number):
        self._state.update_pull(self.pulls[number], state="open")

    @locked
    def commit(self, branch, files, message="Change some files"):
        """Push one commit; a file whose text is None is removed."""
        sha = self._git.commit(branch, files, message)
        self._state.sync()
        return sha

    @locked
    def changed_files(self, pull):
        self._state.sync()
        return self._git.changed_files(self.pulls[pull].base_sha, self.pulls[pull].head_sha)

    @locked
    def comment(self, number, body, by=LOGIN):
        return self._discussion.comment(self._state.find(number), body, by).id

    @locked
    def comments(self, number):
        """The conversation as it is now: later edits do not change what was returned."""
        return [copy.copy(comment) for comment in self._discussion.comments(self._state.find(number))]

    @locked
    def edit_comment(self, comment_id, body):
        self._discussion.edit(comment_id, body)

    @locked
    def delete_comment(self, comment_id):
        self._discussion.delete(comment_id)

    @locked
    def review(self, pull, state="CHANGES_REQUESTED", body="", comments=(), by="reviewer"):
        """Review the pull request's present head; each comment is (path, line, text)."""
        return self._discussion.review(self.pulls[pull], state, body, comments, by).id

    @locked
    def dismiss(self, pull, review):
        (found,) = [each for each in self._discussion.reviews(self.pulls[pull]) if each.id == review]
        found.state = "DISMISSED"

    @locked
    def reply(self, pull, path, line, body, by="reviewer"):
        """Add a comment to the thread on a line."""
        first = next(
            each for each in self._discussion.line_comments(self.pulls[pull]) if (each.path, each.line) == (path, line)
        )
        return self._discussion.reply(self.pulls[pull], first.id, body, by).id

    @locked
    def thread(self, pull, path, line):
        """Return the texts of the first thread on a line."""
        found = [
            each for each in self._discussion.line_comments(self.pulls[pull]) if (each.path, each.line) == (path, line)
        ]
        return [each.body for each in found if found[0].id in (each.id, each.in_reply_to)]

    def reactions(self, comment_id):
        return set(self._discussion.reactions[comment_id])

    def review_reactions(self, pull, review):
        return self.reactions(review)

    def labels(self, number):
        return list(self._state.find(number).labels)

    def reviewers(self, pull):
        return list(self.pulls[pull].reviewers)

    def attach(self, number, content):
        """Upload a file, and return the address that the editor puts in the text. It takes a token to read."""
        self._attachments[path := f"/user-attachments/assets/{uuid.uuid4()}"] = content
        return self.url + path

    def install_app(self, key_file):
        self.app = App(key_file)
        return self.app

    def add_rule(self, branches, kind, may_bypass=False, **parameters):
        """Add a ruleset's rule for the branches that fit. It binds merges, but a hook must enforce it on a push."""
        self._state.rules.append((branches, {"type": kind, **({"parameters": parameters} if parameters else {})}))
        self._state.may_bypass = may_bypass

    def add_hook(self, script):
        """Refuse each push for which this shell script fails. It gets $old, $new and $ref. None takes it away."""
        (hook := self.bare / "hooks/pre-receive").parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\nwhile read old new ref; do {script or 'true'}; done\n")
        hook.chmod(0o755)

    @locked
    def start_suite(self, ref, **facts):
        """Start a run of a workflow, or another app's checks. Return it, for `check`."""
        return self._ci.start(ref, **facts)

    @locked
    def check(self, ref, name, conclusion="failure", log="", suite=None, status=None):
        """Report a job of GitHub Actions, still in progress if `conclusion` is None, and return its id."""
        return self._ci.check(ref, name, conclusion, log, suite, status).id

    @locked
    def commit_status(self, ref, context, state, description=""):
        self._ci.report(ref, context, state, description)

    def tip(self, branch):
        return self._git.tips().get(branch)

    def read(self, branch, path):
        return self._git.read(branch, path)

    def messages(self, branch):
        return self._git.messages(f"refs/heads/{branch}")
