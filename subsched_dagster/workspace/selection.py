"""Chooses the commands of the gate that a change needs."""

from subsched_dagster.config.verification import Step, Verification
from subsched_dagster.workspace.guards import covers
from subsched_dagster.workspace.repository import Repository


def steps_for(gate: Verification, repository: Repository, base: str, commit: str) -> tuple[Step, ...]:
    """Leave out the commands whose `paths` the change does not touch, unless that leaves none to vouch for it."""
    steps = gate.gate_steps
    if not any(step.paths for step in steps):
        return steps
    changed = repository.git("diff", "--name-only", "--no-renames", "-z", base, commit).split("\0")[:-1]

    def is_needed(step: Step) -> bool:
        return not step.paths or any(covers(pattern, path) for pattern in step.paths for path in changed)

    return tuple(filter(is_needed, steps)) or steps
