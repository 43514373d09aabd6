"""Reads which pushes a repository's branch protection would refuse. Gitea shows it only to an administrator."""

import re

from pydantic import BaseModel

from subsched_dagster.errors import Unpushable
from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.shared.refusals import SIGNING, Refusals
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.scheduling.checkout import Identity

_WILDCARDS = {"**": ".*", "*": "[^/]*", "?": "[^/]"}


class _Protection(BaseModel):
    rule_name: str = ""
    priority: int = 0
    enable_push: bool = True
    require_signed_commits: bool = False


def check_rules(client: Client, repo: Repo, refusals: Refusals, identity: Identity) -> None:
    """Raise `Unpushable` if the rule for subsched's branches would refuse them all. Only the first that fits counts."""
    if not (repo.details.permissions or {}).get("admin"):
        return
    rules = sorted(client.get(f"{repo.path}/branch_protections", list[_Protection]), key=lambda rule: rule.priority)
    if not (rule := next((rule for rule in rules if _fits(rule.rule_name, refusals.branch)), None)):
        return
    name = f"the branch protection {rule.rule_name}"
    if not rule.enable_push:
        raise Unpushable(f"{name} allows no push to subsched's branches; narrow it, or set {refusals.prefix_setting}")
    if rule.require_signed_commits and identity.signing is None:
        raise Unpushable(f"{name} demands signed commits; {SIGNING}")


def _fits(glob: str, branch: str) -> bool:
    pattern = "".join(_WILDCARDS.get(part, re.escape(part)) for part in re.split(r"(\*\*|\*|\?)", glob))
    return re.fullmatch(pattern, branch) is not None
