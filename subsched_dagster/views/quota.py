"""Gathers what is plotted of each agent's quota: its readings, its calls and its rests."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from subsched_dagster.lifecycle.outcome import Reading
from subsched_dagster.scheduling.capacity import PLOTTED
from subsched_dagster.store.ledger import Event
from subsched_dagster.views.capacity import CapacityStatus, capacities
from subsched_dagster.views.survey import Survey

Span = tuple[datetime, datetime]


@dataclass(frozen=True)
class QuotaHistory:
    status: CapacityStatus
    survey: Survey
    """Of the first project that enables the agent."""
    readings: list[Reading]
    calls: list[Span]
    rests: list[Span]
    tokens: int


def agents_of(surveys: Sequence[Survey]) -> list[tuple[CapacityStatus, Survey]]:
    """Return each agent once, as the first project that enables it sees it. Quota belongs to a login."""
    found: dict[str, tuple[CapacityStatus, Survey]] = {}
    for survey in surveys:
        for status in capacities(survey.situation):
            found.setdefault(status.agent, (status, survey))
    return list(found.values())


def quota_histories(surveys: Sequence[Survey]) -> list[QuotaHistory]:
    if not surveys:
        return []
    calls: dict[str, list[Event]] = defaultdict(list)
    with surveys[0].project.store.read() as ledger:
        since = ledger.now - PLOTTED
        for state in ledger.projects():
            for event in ledger.events(state.name, kind="agent_call", since=since):
                calls[event.data["agent"]].append(event)
        return [
            QuotaHistory(
                status,
                survey,
                [reading for reading in ledger.readings(status.agent) if reading.at >= since],
                [(call.at - timedelta(seconds=call.data["seconds"]), call.at) for call in calls[status.agent]],
                _rests(calls[status.agent], status, ledger.now),
                sum(call.data["tokens"] or 0 for call in calls[status.agent]),
            )
            for status, survey in agents_of(surveys)
        ]


def _rests(calls: Sequence[Event], status: CapacityStatus, now: datetime) -> list[Span]:
    """Return each rest that a call has met. One that was cleared ends at the next call, or else now."""
    horizon, rests = status.reset_at if status.reason and status.reset_at else now, []
    starts = sorted(call.at - timedelta(seconds=call.data["seconds"]) for call in calls)
    for call in calls:
        if call.data.get("until"):
            limit = next((start for start in starts if start > call.at), horizon)
            rests.append((call.at, min(datetime.fromisoformat(call.data["until"]), limit)))
    return rests
