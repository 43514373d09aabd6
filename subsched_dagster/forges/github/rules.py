"""Reads a repository's rulesets and branch protection: what they would refuse, and which checks they require."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from subsched_dagster.errors import Outage, Unpushable
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.shared.api import Parsed
from subsched_dagster.forges.shared.refusals import SIGNING, Refusals
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.scheduling.checkout import Identity

_FORBIDS = {
    "creation": "lets no such branch be made",
    "update": "lets no such branch be updated",
    "pull_request": "lets such a branch change only by a pull request",
    "required_status_checks": "wants checks to pass before anything is pushed to such a branch",
}


class _Rule(BaseModel):
    type: str
    ruleset_id: int | None = None
    parameters: dict[str, Any] = {}


class _Ruleset(BaseModel):
    current_user_can_bypass: str | None = None


class _Required(BaseModel):
    contexts: list[str] = []
    enforcement_level: str | None = None


class _Protection(BaseModel):
    required_status_checks: _Required | None = None


class _Branch(BaseModel):
    protection: _Protection = _Protection()


class Rules:
    def __init__(self, client: Client, repo: Repo) -> None:
        self._client, self._repo = client, repo

    def check(self, refusals: Refusals, identity: Identity) -> None:
        """Raise `Unpushable` if a ruleset that the token cannot bypass would refuse every task's branch."""
        for rule in self._of(refusals.branch):
            if objection := _objection(rule, refusals, identity):
                ruleset = self._read(f"rulesets/{rule.ruleset_id}", _Ruleset)
                if not ruleset or ruleset.current_user_can_bypass not in ("always", "exempt"):
                    raise Unpushable(f"a ruleset for {refusals.branch.removesuffix('0')}N {objection}")

    def required_checks(self, branch: str) -> list[str]:
        listed = (rule.parameters.get("required_status_checks", ()) for rule in self._of(branch))
        names = [check["context"] for checks in listed for check in checks]
        found = self._read(f"branches/{quote(branch)}", _Branch)
        classic = found.protection.required_status_checks if found else None
        return names + (classic.contexts if classic and classic.enforcement_level != "off" else [])

    def forbidden_methods(self, branch: str) -> set[str]:
        """Return the merge methods that a ruleset does not allow into the branch."""
        every, rules = {"merge", "squash", "rebase"}, self._of(branch)
        linear = {"merge" for rule in rules if rule.type == "required_linear_history"}
        return linear.union(*(every - set(rule.parameters.get("allowed_merge_methods", every)) for rule in rules))

    def _of(self, branch: str) -> list[_Rule]:
        return self._read(f"rules/branches/{quote(branch)}?per_page=100", list[_Rule]) or []

    def _read(self, path: str, shape: type[Parsed]) -> Parsed | None:
        """None where the server, or the repository's plan, has no such thing."""
        try:
            return self._client.get(f"{self._repo.path}/{path}", shape)
        except (NotFound, Outage) as error:
            if isinstance(error, Outage) and not error.lasting:
                raise
            return None


def _objection(rule: _Rule, refusals: Refusals, identity: Identity) -> str | None:
    """Return what a rule has against subsched's pushes, with the remedy."""
    if rule.type == "required_signatures" and identity.signing is None:
        return f"demands signed commits; {SIGNING}"
    if rule.type in _FORBIDS and not rule.parameters.get("do_not_enforce_on_create"):
        return f"{_FORBIDS[rule.type]}; exclude those branches from it, or set {refusals.prefix_setting}"
    if rule.type == "branch_name_pattern" and not _fits(refusals.branch, rule.parameters):
        return f"does not allow that name ({_wording(rule.parameters)}); set {refusals.prefix_setting}"
    if rule.type.endswith("_email_pattern") and not _fits(identity.email, rule.parameters):
        return f"does not allow {identity.email} ({_wording(rule.parameters)}); set user.email in the git config"
    return None


def _fits(text: str, rule: dict[str, Any]) -> bool:
    forms = {"starts_with": "^{}", "ends_with": "{}$", "contains": "{}"}
    pattern = (
        forms[rule["operator"]].format(re.escape(rule["pattern"])) if rule["operator"] in forms else rule["pattern"]
    )
    with suppress(re.error):  # GitHub's syntax is RE2's, and what Python cannot read is left to the push
        return bool(re.search(pattern, text)) != bool(rule.get("negate"))
    return True


def _wording(rule: dict[str, Any]) -> str:
    return f"{'not ' if rule.get('negate') else ''}{rule['operator']} {rule['pattern']}"
