"""The merge button: the base's protection, the methods, and the merge queue. Callers hold the lock."""

from fnmatch import fnmatchcase

from .messages import Refusal


class Merging:
    def __init__(self, state, discussion, ci):
        self.state, self.discussion, self.ci = state, discussion, ci
        self.methods = {"merge", "squash", "rebase"}
        self.queue = []
        self.unknown_reads = 0  # for so many reads, it is still working out whether a pull request can be merged
        self.merged = []  # through the API: each pull request's number, head and method

    def rules(self, branch):
        found = (rule for pattern, rule in self.state.rules if fnmatchcase(branch, pattern))
        return {rule["type"]: rule.get("parameters", {}) for rule in found}

    def has_queue(self, pull):
        return "merge_queue" in self.rules(pull.base)

    def box(self, pull):
        """Return `mergeable_state`. As on GitHub, a failed check that is not required leaves it mergeable."""
        if pull.state != "open" or self.unknown_reads:
            self.unknown_reads = max(self.unknown_reads - 1, 0)
            return "unknown"
        if not self.state.git.mergeable(pull.base_sha, pull.head_sha):
            return "dirty"
        checks = self.rules(pull.base).get("required_status_checks", {})
        if checks.get("strict_required_status_checks_policy") and self.state.git.messages(
            f"{pull.head_sha}..{pull.base_sha}"
        ):
            return "behind"
        if pull.draft or self._violation(pull) or self.has_queue(pull):
            return "draft" if pull.draft else "blocked"
        return "clean" if all(self._results(pull).values()) else "unstable"

    def merge(self, pull, fields):
        method = fields.get("merge_method", "merge")
        if pull.state != "open" or pull.draft or not self.state.git.mergeable(pull.base_sha, pull.head_sha):
            raise Refusal(405, "Pull Request is not mergeable")
        if fields.get("sha", pull.head_sha) != pull.head_sha:
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if method not in self.methods:
            raise Refusal(405, f"{method.title()} merges are not allowed on this repository.")
        allowed = self.rules(pull.base).get("pull_request", {}).get("allowed_merge_methods", [method])
        why = self._violation(pull) or (method not in allowed and "The merge method is not allowed.")
        why = why or (self.has_queue(pull) and "Changes must be made through the merge queue")
        if why and not self.state.may_bypass:
            raise Refusal(405, f"Repository rule violations found\n\n{why}\n\n")
        self.merged.append((pull.number, pull.head_sha, method))
        return {
            "sha": self.state.merge(pull, method, False),
            "merged": True,
            "message": "Pull Request successfully merged",
        }

    def enqueue(self, pull, head):
        """Return why not, if it is refused."""
        if head not in (None, pull.head_sha) or not self.has_queue(pull):
            return "Pull request head is not the expected one" if self.has_queue(pull) else "No merge queue found"
        if not (why := self._violation(pull)) and pull not in self.queue:
            self.queue.append(pull)
        return why

    def run_queue(self):
        while self.queue:
            self.state.merge(self.queue.pop(0), "squash", False)

    def _results(self, pull):
        runs = {run.name: run.conclusion == "success" for run in self.ci.runs(pull.head_sha)}
        return runs | {each.context: each.state == "success" for each in self.ci.statuses(pull.head_sha)}

    def _violation(self, pull):
        rules = self.rules(pull.base)
        required = [
            each["context"] for each in rules.get("required_status_checks", {}).get("required_status_checks", ())
        ]
        if missing := [name for name in (*required, *self.state.required_checks) if not self._results(pull).get(name)]:
            return f'Required status check "{missing[0]}" is expected.'
        latest = {each.author: each.state for each in self.discussion.reviews(pull) if each.state != "COMMENTED"}
        needed = rules.get("pull_request", {}).get("required_approving_review_count", 0)
        if sum(state == "APPROVED" for author, state in latest.items() if author in self.state.writers) < needed:
            return f"At least {needed} approving review is required by reviewers with write access."
        return None
