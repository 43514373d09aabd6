"""Gives a project's one train its claim, which is that of the task that leads it."""

from datetime import timedelta

from subsched_dagster.lifecycle.claim import Claim
from subsched_dagster.lifecycle.recovery import MAX_BACKOFF_SECONDS
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import TRAIN, Project
from subsched_dagster.scheduling.overview import overview
from subsched_dagster.scheduling.train import Train, departure_wait, next_train, next_trial
from subsched_dagster.stages.runner.claim import LEASE, Refusal, check_fence
from subsched_dagster.store.ledger import Ledger

FREE_BREAKS = 3
"""After so many trains in a row that did not come to an end, the next one waits."""


def reserve_train(ledger: Ledger, project: str, train: Train) -> Task:
    """Claim the lead for a run that has not started yet."""
    ledger.put_project(
        ledger.project(project).with_merging(aboard=train.keys or (train.lead,), is_trial=train.is_trial)
    )
    lead = ledger.task(project, train.lead)
    claim = Claim(expires_at=ledger.now + LEASE, integrating=True)
    return ledger.save(lead.but(claim=claim, dispatches=lead.dispatches + 1))


def take_train(project: Project, key: str, run_id: str) -> tuple[Task, Train]:
    """Claim the train that is due for a run, or raise `Refusal`. Every launch comes here, so none gets past consent."""
    check_fence(project, TRAIN)
    with project.store.write() as ledger:
        if not (lead := ledger.find_task(project.name, key)):
            raise Refusal(f"there is no task {key}")
        if (claim := lead.claim) and (claim.run_id or not claim.integrating):
            raise Refusal(f"{lead.name} is being worked on")
        situation = ledger.working_situation(project.name, project.settings).with_task(lead.but(claim=None))
        is_trial = claim is not None and situation.project.merging.is_trial
        train = next_trial(situation) if is_trial else next_train(situation)
        if train and (train.lead == key or key in train.keys) and not departure_wait(situation):
            train = Train(key, train.keys, train.is_trial)
            lead = reserve_train(ledger, project.name, train) if not claim else lead
            ledger.put_project(ledger.project(project.name).with_merging(aboard=train.keys or (key,)))
            contained = project.settings.isolation.contained
            claim = Claim(expires_at=ledger.now + LEASE, run_id=run_id, since=ledger.now, contained=contained)
            return ledger.save(lead.but(claim=claim.but(integrating=True))), train
        if claim:
            ledger.save(lead.but(claim=None))
    why = next(view.reason for view in overview(situation) if view.task.key == key)
    raise Refusal(
        f"no train takes {lead.name} now: {why or ('it is complete' if lead.complete else 'it is not ready')}"
    )


def broke_off(ledger: Ledger, lead: Task, why: str) -> None:
    """Free the lead of a train that has not come to its end. No task is to blame for that."""
    state = ledger.project(lead.project)
    breaks = state.merging.breaks + 1
    wait = timedelta(seconds=min(2 ** min(breaks, 10), MAX_BACKOFF_SECONDS) if breaks > FREE_BREAKS else 0)
    ledger.put_project(state.with_merging(breaks=breaks, not_before=ledger.now + wait, why_broken=why))
    ledger.record(lead.project, "train", f"the train broke off: {why}")
    ledger.save(lead.but(claim=None))
