"""Decides which tasks start next, and claims them in the store for the runs that are about to be requested."""

import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

from subsched_dagster.config.settings_file import replace_file
from subsched_dagster.graph.plan import Plan
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.dispatch import Decision, Dispatch, decide
from subsched_dagster.scheduling.execution import settling, under_way
from subsched_dagster.scheduling.overview import overview
from subsched_dagster.scheduling.project_state import Demand
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.scheduling.train import Train, departure_wait, next_train, next_trial
from subsched_dagster.stages.runner.claim import reserve
from subsched_dagster.stages.train.claiming import reserve_train
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.views.planning import Forecast

_DEMAND_LASTS = timedelta(seconds=40)
_WORTH_WAKING = timedelta(hours=6)  # a five-hour window is worth staying awake for; a weekly one is not
_saved_plans: dict[Path, Plan] = {}


def reserve_next(project: Project, *, or_trial: bool = False) -> list[tuple[Task, Dispatch]] | str:
    """Reserve the train and each task that may start now. Return the reservations, or the reason why there are none.

    With `or_trial`, a project that has nothing else to do tries its open pull requests together.
    """
    decision = decide(situation := project.situation(whole=False))
    _note_demand(project, situation, decision)
    if settling(situation, decision.live)[1]:
        settle(project)
    if not decision.dispatches and not _train_to_go(situation, or_trial=or_trial):  # the usual tick takes no write lock
        _save_plan(project, situation)
        reasons = Counter(wait.reason for wait in decision.waits.values()).most_common(5)
        return "\n".join(f"{count} × {reason}" for reason, count in reasons) or "No task is waiting."  # noqa: RUF001
    with project.store.write() as ledger:
        situation, reserved = ledger.working_situation(project.name, project.settings), []
        if train := _train_to_go(situation, or_trial=or_trial):  # it goes first, as the most work waits for it
            reserved = [_reserve_train(ledger, project, train)]
            situation = ledger.working_situation(project.name, project.settings)
        situation = under_way(situation)
        return reserved + [(reserve(ledger, situation, each), each) for each in decide(situation).dispatches]


def _train_to_go(situation: Situation, *, or_trial: bool) -> Train | None:
    if departure_wait(situation):
        return None
    if (train := next_train(situation)) or not or_trial:
        return train
    trial = next_trial(situation)
    return trial if trial and not any(view.moving for view in overview(situation)) else None


def _reserve_train(ledger: Ledger, project: Project, train: Train) -> tuple[Task, Dispatch]:
    return reserve_train(ledger, project.name, train), Dispatch(train.lead, (Stage.MERGE,), grant="", agent=None)


def reserve_soon(project: Project, seconds: float) -> list[tuple[Task, Dispatch]] | str:
    """Call `reserve_next`, and call it again whenever a pass ends, until it reserves a task or the time is up."""

    def running() -> set[str]:
        with project.store.read() as ledger:
            return {task.key for task in ledger.claimed_tasks() if task.project == project.name}

    deadline, before = time.monotonic() + seconds, running()
    reserved = reserve_next(project, or_trial=True)
    while isinstance(reserved, str) and before and time.monotonic() < deadline:
        time.sleep(0.2)
        if not before <= (now := running()):
            before, reserved = now, reserve_next(project, or_trial=True)
    return reserved


def _save_plan(project: Project, situation: Situation) -> None:
    """Write `wave-plan.json` if the plan has changed. Only people and scripts read it."""
    if _saved_plans.get(project.folder) is not situation.plan and situation.plan.nodes:
        source = next(iter(situation.plan.nodes.values())).base
        forecast = Forecast(
            situation.plan, situation.settings.execution.concurrency, situation.settings.waves.barrier_for(source)
        )
        project.folder.mkdir(parents=True, exist_ok=True)
        replace_file(project.folder / "wave-plan.json", forecast.as_json() + "\n")
        _saved_plans[project.folder] = situation.plan


def settle(project: Project) -> None:
    """Record the progress events for the tasks, waves and execution that have ended."""
    with project.store.write() as ledger:
        situation = ledger.working_situation(project.name, project.settings)
        execution, signals = settling(situation, decide(situation).live)
        ledger.put_project(situation.project.but(execution=execution))
        ledger.signal(project.name, signals)


def _note_demand(project: Project, situation: Situation, decision: Decision) -> None:
    """Tell other projects which agents this one waits for, and the supervisor whether to keep the machine awake."""
    resuming = any(
        wait.until and wait.until - situation.now < _WORTH_WAKING and (wait.status or wait.outage)
        for wait in decision.waits.values()
    )
    busy, known = bool(situation.running or decision.dispatches or resuming), situation.project.demand
    demand = Demand(until=situation.now + _DEMAND_LASTS, agents=frozenset(decision.wanted_agents), busy=busy)
    ageing = (busy or demand.agents) and known.until - situation.now < _DEMAND_LASTS / 2
    if ageing or (demand.agents, demand.busy) != (known.agents, known.busy):
        with project.store.write() as ledger:
            ledger.put_project(ledger.project(project.name).but(demand=demand))
