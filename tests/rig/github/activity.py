"""The JSON that GitHub sends for what happens around an issue or a commit: events, comments, reviews and CI."""

import zlib

from .payloads import LONG_AGO, timestamp

ACTIONS_APP_ID = 15368


class Activity:
    def __init__(self, payloads):
        self.payloads = payloads
        self.api = f"{payloads.url}/repos/{payloads.state.repo}"
        self.site = f"{payloads.url}/{payloads.state.repo}"

    def permission(self, login):
        role = "write" if login in self.payloads.state.writers else "read"
        return {"permission": role, "role_name": role, "user": self.payloads.user(login) | {"role_name": role}}

    def event(self, event):
        return {
            **event.details,
            "id": event.id,
            "node_id": f"E_{event.id}",
            "url": f"{self.api}/issues/events/{event.id}",
            "actor": self.payloads.user(event.actor),
            "event": event.kind,
            "commit_id": None,
            "commit_url": None,
            "created_at": timestamp(event.created_at),
            "performed_via_github_app": None,
        }

    def comment(self, comment):
        return {
            **self._written(comment, comment.author),
            "url": f"{self.api}/issues/comments/{comment.id}",
            "html_url": f"{self.payloads.html_url(comment.item)}#issuecomment-{comment.id}",
            "issue_url": f"{self.api}/issues/{comment.item.number}",
            "created_at": timestamp(comment.created_at),
            "updated_at": timestamp(comment.updated_at),
        }

    def review(self, review):
        data = {
            **self._written(review, review.author),
            **self._on_pull(review.pull, f"pullrequestreview-{review.id}"),
            "state": review.state,
            "commit_id": review.sha,
        }
        return data if review.state == "PENDING" else data | {"submitted_at": timestamp(review.created_at)}

    def line_comment(self, comment):
        review, url = comment.review, f"{self.api}/pulls/comments/{comment.id}"
        return {
            **({"in_reply_to_id": comment.in_reply_to} if comment.in_reply_to else {}),
            **self._written(comment, review.author),
            **self._on_pull(review.pull, f"discussion_r{comment.id}", {"self": url}),
            "url": url,
            "pull_request_review_id": review.id,
            "diff_hunk": "",
            "path": comment.path,
            "line": comment.line,
            "original_line": comment.line,
            "commit_id": review.sha,
            "original_commit_id": review.sha,
            "created_at": timestamp(review.created_at),
            "updated_at": timestamp(review.created_at),
        }

    def check_run(self, run):
        url, page = f"{self.api}/check-runs/{run.id}", f"{self.site}/actions/runs/1/job/{run.id}"
        output = dict.fromkeys(("title", "summary", "text"))
        return {
            "id": run.id,
            "node_id": f"CR_{run.id}",
            "name": run.name,
            "head_sha": run.sha,
            "external_id": "",
            "url": url,
            "html_url": page,
            "details_url": page,
            "status": run.status,
            "conclusion": run.conclusion,
            "started_at": timestamp(run.created_at),
            "completed_at": timestamp(run.created_at) if run.conclusion else None,
            "output": output | {"annotations_count": 0, "annotations_url": f"{url}/annotations"},
            "check_suite": {"id": run.suite.id},
            "app": self._actions_app() | {"slug": run.suite.app},
            "pull_requests": [],
        }

    def workflow_run(self, suite):
        """Its id is not its suite's, so that mixing the two up shows."""
        workflow = {"name": suite.workflow, "workflow_id": zlib.crc32(suite.workflow.encode()), "event": suite.event}
        progress = {"status": suite.status, "conclusion": suite.conclusion}
        return {"id": 2 * suite.id, "check_suite_id": suite.id, "head_sha": suite.sha, **workflow, **progress}

    def job(self, run):
        progress = {"status": run.status, "conclusion": run.conclusion}
        return {"id": run.id, "run_id": 2 * run.suite.id, "name": run.name, **progress}

    def combined_status(self, sha, state):
        url = f"{self.api}/commits/{sha}"
        repository = self.payloads.repository()
        return {"state": state, "sha": sha, "repository": repository, "commit_url": url, "url": f"{url}/status"}

    def status(self, status):
        return {
            "id": status.id,
            "node_id": f"SC_{status.id}",
            "url": f"{self.api}/statuses/{status.sha}",
            "state": status.state,
            "context": status.context,
            "description": status.description or None,
            "target_url": None,
            "avatar_url": None,
            "created_at": timestamp(status.created_at),
            "updated_at": timestamp(status.created_at),
        }

    def _written(self, text, author):
        return {"id": text.id, "node_id": f"C_{text.id}", "body": text.body, **self.payloads.authorship(author)}

    def _on_pull(self, pull, anchor, more_links=None):
        page, url = f"{self.payloads.html_url(pull)}#{anchor}", f"{self.api}/pulls/{pull.number}"
        links = {"html": page, "pull_request": url} | (more_links or {})
        hrefs = {name: {"href": href} for name, href in links.items()}
        return {"html_url": page, "pull_request_url": url, "_links": hrefs}

    def _actions_app(self):
        page = f"{self.payloads.url}/apps/github-actions"
        return {
            "id": ACTIONS_APP_ID,
            "node_id": f"A_{ACTIONS_APP_ID}",
            "slug": "github-actions",
            "name": "GitHub Actions",
            "owner": self.payloads.user("github"),
            "description": None,
            "external_url": page,
            "html_url": page,
            "created_at": LONG_AGO,
            "updated_at": LONG_AGO,
            "permissions": {},
            "events": [],
        }
