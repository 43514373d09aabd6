"""Finds what stops a whole project, or makes what is shown of it doubtful, and names the cure."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from subsched_dagster.lifecycle.outcome import AgentState
from subsched_dagster.lifecycle.stages import PASS_STAGES
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.scheduling.grant import Consents
from subsched_dagster.text import clock, count, tail
from subsched_dagster.views.capacity import capacities
from subsched_dagster.views.survey import Survey

_DEAD = (AgentState.AUTH_ERROR, AgentState.DISABLED_BILLING, AgentState.DISABLED)
_WITHOUT = {
    "dispatch": "Nothing starts.",
    "new_issues": "New and edited issues are not seen.",
    "pull_requests": "Merges, CI and comments are not seen.",
    "notifications": "No notification is sent.",
    "capacity_resets": "Quota is not read ahead of need.",
}


@dataclass(frozen=True)
class Banner:
    kind: Literal["settings", "daemon", "sensor", "pause", "outage", "login", "grant", "merging"]
    title: str
    cause: str
    cure: str
    """Commands in it stand between backticks."""
    output: str = ""
    agent: str | None = None


def banners_of(surveys: Iterable[Survey]) -> list[tuple[Survey, Banner]]:
    """Return the banners of these projects. They share the daemon, so its banner is there once."""
    found = {
        (banner.kind != "daemon" and survey.project.name, banner): (survey, banner)
        for survey in surveys
        for banner in (*_of_the_machinery(survey), *_of_services(survey), *_of_permission(survey))
    }
    return list(found.values())


def _of_the_machinery(survey: Survey) -> Iterator[Banner]:
    project = survey.project
    if survey.problem:
        cure = "Mend that; `subsched config validate` checks the file. The tasks are shown by the last good settings."
        yield Banner("settings", "The settings are broken", "Nothing starts.", cure, survey.problem)
    if not Daemon(project.home, project.store).serves(project.name):
        cure = "Start it with `subsched up`, or `subsched serve` on a server."
        yield Banner("daemon", "The daemon is not running", "Nothing starts, and the forge is not read.", cure)
    for name in survey.situation.project.stopped_sensors:
        cure = "Turn it on under Automation in Dagster's UI."
        yield Banner("sensor", f"`{name}` is turned off", _WITHOUT.get(name, ""), cure)


def _of_services(survey: Survey) -> Iterator[Banner]:
    situation = survey.situation
    if situation.full_disk:
        yield Banner("outage", "The disk is full", situation.full_disk, "`subsched maintenance` frees some.")
    for service, down in situation.project.downtimes.items():
        again = f"It is tried again at {clock(down.until)}" if down.until > situation.now else "It is tried again"
        cure = f"{again}, and no task fails for it. `subsched doctor` looks for the cause."
        yield Banner("outage", f"An outage of the {service}", down.reason, cure)
    for each in capacities(situation):
        if each.state in _DEAD:
            cure = f"Run `subsched login {each.agent}`."
            if each.state is not AgentState.AUTH_ERROR:
                billed = each.state is AgentState.DISABLED_BILLING
                cure = f"{'Turn extra usage off on the account' if billed else 'Mend that'}, then let it work again."
            yield Banner("login", f"{each.agent} cannot work", each.reason or "", cure, agent=each.agent)


def _of_permission(survey: Survey) -> Iterator[Banner]:
    situation, settings = survey.situation, survey.situation.settings
    if pause := situation.pause:
        cure = "Mend the cause, then resume." if pause.output or pause.for_pushes else "Resume when you are ready."
        cause = (
            "Nothing new starts, and running work goes on" if pause.reason == "the project is paused" else pause.reason
        )
        yield Banner("pause", "Paused", cause, cure, tail(pause.output, 2000))
    if stop := situation.project.merging.stop:
        cure = "Merge the revert, then resume." if stop.revert_url else "Mend the base, then resume."
        cure = stop.revert_problem or ("The daemon is opening the revert." if stop.revert_asked else cure)
        yield Banner("merging", "Merging has stopped", stop.reason, cure, tail(stop.output, 2000))
    waiting = [view for view in survey.views.values() if view.task.stage in PASS_STAGES and not view.task.cancelled]
    if survey.problem or not waiting:
        return
    if settings.isolation.backend == "disabled":
        yield Banner(
            "settings", "There is no sandbox", "isolation.backend is disabled", "Run `subsched isolation setup`."
        )
    if all(situation.lacking_consents.values()):
        ungranted = [view for view in waiting if not view.task.claim]
    else:
        ungranted = [view for view in waiting if view.wait and view.wait.code == "NO_GRANT"]
    if ungranted:
        flags = [*Consents().lacking(settings), *([] if ungranted[0].task.is_issue else ["--manifest FILE"])]
        cure = f"In the checkout, run `subsched allow {' '.join(flags)}`. The board cannot give one."
        yield Banner("grant", "No grant", f"{count(len(ungranted), 'task')} cannot start without one", cure)
