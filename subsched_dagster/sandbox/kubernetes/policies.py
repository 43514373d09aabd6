"""Checks that the namespace's network policies, if they are enforced, leave a sandbox only its proxy."""

from collections.abc import Mapping, Sequence

from subsched_dagster.sandbox.allowlist import PORT
from subsched_dagster.sandbox.kubernetes.admission import refusal
from subsched_dagster.sandbox.kubernetes.cluster import Json
from subsched_dagster.sandbox.kubernetes.specs import ROLE

_TO_THE_PROXY = {
    "to": [{"podSelector": {"matchLabels": {ROLE: "proxy"}}}],
    "ports": [{"protocol": "TCP", "port": PORT}],
}


def check_policies(policies: Sequence[Json], labels: Mapping[str, str]) -> None:
    """Refuse a pod with these labels unless it is closed in. Policies add up, so any other one may open it."""
    own = [policy for policy in policies if selects(policy["spec"]["podSelector"], labels)]
    allowed = [_TO_THE_PROXY] if labels[ROLE] == "sandbox" else []
    for direction in ("Egress", "Ingress"):
        if not (ruling := [policy for policy in own if direction in policy["spec"]["policyTypes"]]):
            raise refusal(f"no NetworkPolicy limits a sandbox's {direction.lower()}. Install the chart's policies.")
        for policy in ruling:
            if any(rule not in allowed for rule in policy["spec"].get(direction.lower(), ())):
                advice = f"Have its podSelector leave out the pods that have the label {ROLE}."
                name = policy["metadata"]["name"]
                raise refusal(f"the NetworkPolicy {name} allows a sandbox more {direction.lower()}. {advice}")


def selects(selector: Json, labels: Mapping[str, str]) -> bool:
    def holds(rule: Json) -> bool:
        found = labels.get(rule["key"]) in rule["values"] if rule.get("values") else rule["key"] in labels
        return found == (rule["operator"] in ("In", "Exists"))

    exact = selector.get("matchLabels", {}).items() <= labels.items()
    return exact and all(map(holds, selector.get("matchExpressions", ())))
