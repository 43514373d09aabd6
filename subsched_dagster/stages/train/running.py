"""Runs the `merge` stage: claims the train, runs it, records how it has ended, and gives the claim up."""

import os
import time
from contextlib import closing, suppress

from subsched_dagster.errors import Killed
from subsched_dagster.forges.merging import NotYet
from subsched_dagster.project import Project
from subsched_dagster.sandbox.reaping import reap
from subsched_dagster.stages.context import Context
from subsched_dagster.stages.runner.claim import HeldClaim, Refusal
from subsched_dagster.stages.runner.endings import RunEnding
from subsched_dagster.stages.runner.journal import Journal
from subsched_dagster.stages.runner.outages import as_outage
from subsched_dagster.stages.runner.running import Pass, StageReport, links, patient
from subsched_dagster.stages.train.claiming import broke_off, take_train
from subsched_dagster.stages.train.gating import Halted
from subsched_dagster.stages.train.journey import Journey
from subsched_dagster.stages.train.merging import land
from subsched_dagster.stages.train.trial import try_together
from subsched_dagster.store.errors import Unreachable
from subsched_dagster.store.outages import record_outage, record_recovery
from subsched_dagster.text import count, display, one_line


def run_train(project: Project, this: Pass) -> StageReport:
    project = patient(project)
    try:
        lead, train = take_train(project, this.key, this.run_id)
        held, log = HeldClaim(project, lead), project.folder / "logs" / this.key / f"{lead.dispatches:04}-merge.log"
        with held.watched(), closing(Journal(log, this.announce)) as journal:
            return _travel(Journey(Context(project, held, journal), train), this)
    except Refusal as refusal:
        return StageReport(str(refusal))


def _travel(journey: Journey, this: Pass) -> StageReport:
    project, train, started, had_stopped = journey.project, journey.train, time.monotonic(), journey.state.stop
    _announce(journey, this)
    try:
        if journey.context.task.claim and journey.context.task.claim.contained:
            reap(project.home, journey.context.owner)
        message = try_together(journey) if train.is_trial else land(journey)
    except Halted:
        _end(journey, "the train was stopped")
        return StageReport("the train was stopped", ending=RunEnding("cancelled", "the train was stopped"))
    except (Refusal, Unreachable):
        raise
    except Exception as error:
        if outage := as_outage(error):
            record_outage(project.store, project.name, outage)
        with journey.context.claim.changing() as (ledger, lead):
            broke_off(ledger, lead, why := one_line(str(error) or repr(error), 500))
        if outage or isinstance(error, Killed | NotYet):
            return StageReport(f"the train broke off: {why}", checks=journey.checks)
        raise
    record_recovery(project.store, project.name)
    seconds, keys = round(time.monotonic() - started, 1), [car.task.key for car in journey.landed]
    is_news = journey.gates or train.is_trial or keys
    message = f"{'the trial' if train.is_trial else 'the train'} took {count(journey.gates, 'gate')}: {message}"
    _end(journey, message if is_news else None, gates=journey.gates, landed=keys, trial=train.is_trial, seconds=seconds)
    stop, lead = journey.state.stop, project.task(train.lead)
    facts = {**links(lead), "outcome": message, "duration (s)": seconds, "log": str(journey.context.journal.path)}
    ending = RunEnding("failed", f"merging has stopped: {stop.with_cure}") if stop and not had_stopped else None
    return StageReport(message, facts if train.lead in keys else None, journey.checks, ending=ending)


def _announce(journey: Journey, this: Pass) -> None:
    """Put the train, and its log, in the history of each of its tasks."""
    train, log = journey.train, journey.context.journal.path
    names = one_line(", ".join(map(display, train.keys)), 300)
    with journey.context.claim.changing() as (ledger, lead):
        if train.is_trial or not train.keys:
            words = f"gating {names} together, to merge nothing" if train.keys else "gating the base, after a landing"
            ledger.record(lead.project, "train", words)
            return
        for task in (ledger.task(lead.project, key) for key in train.keys):
            name = log.stem if task.key == lead.key else f"{task.dispatches:04}-merge-{this.run_id[:8]}"
            with suppress(OSError):  # the lead has the log itself
                os.link(log, log.parent.with_name(task.key) / f"{name}.log")
            words = f"in a train of {names}" if train.keys[1:] else "in a train by itself"
            ledger.record(lead.project, "boarded", words, task.key, run=this.run_id, log=name)
    this.begin()


def _end(journey: Journey, message: str | None, **data: object) -> None:
    with journey.context.claim.changing() as (ledger, lead):
        ledger.put_project(ledger.project(lead.project).with_merging(breaks=0, not_before=None))
        ledger.save(lead.but(claim=None))
        ledger.record(lead.project, "train" if message else "updated", message or "no change could go", None, **data)
