"""Builds the `status` report. Its JSON is an interface that scripts rely on."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import BaseModel

from subsched_dagster.errors import SubschedError
from subsched_dagster.glance import Glance
from subsched_dagster.lifecycle.evidence import Judgement
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.project import Project
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER
from subsched_dagster.scheduling.execution import OVER, WaveStatus, remaining, tasks_by_wave, wave_status
from subsched_dagster.scheduling.overview import TaskView, overview
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.views.capacity import CapacityStatus, capacities
from subsched_dagster.views.together import together

_UNDER_WAY = set(Status) - set(OVER)


class TaskStatus(BaseModel):
    key: str
    title: str
    status: Status
    stage: Stage | None
    agent: str | None
    pr: int | None
    pr_url: str | None
    depends_on: tuple[str, ...]
    wave: int | None
    reason: str | None
    verdict: Judgement | None = None
    verdict_reason: str | None = None


class WaveView(BaseModel):
    wave_index: int
    status: WaveStatus
    tasks: list[str]


class Outlook(BaseModel):
    """What lies ahead: the waves, the ETA and the critical path."""

    waves: list[WaveView]
    estimated_completion_at: datetime | None
    """When the last task would end, with known quota resets counted, and no wait for a person."""
    critical_path: list[str]


class StatusReport(Outlook):
    paused: bool
    pause_reason: str | None
    pause_output: str | None
    outages: list[str] = []
    """Why a service that the project needs cannot be used now, so that the rest may be out of date."""
    cluster_trouble: str | None = None
    """Why a pod has lately not started, or was lost."""
    together: list[str] = []
    """Whether the open pull requests pass the gate together, and which clash."""
    merging_stopped: str | None = None
    tasks: list[TaskStatus]
    capacities: list[CapacityStatus]


def status(project: Project) -> StatusReport:
    """Return the project's report, and keep it for the next `status` command."""
    glance, situation = Glance(project.home, project.checkout.root), project.situation()
    views = overview(situation)
    report = StatusReport(
        **dict(outlook(situation, views)),
        paused=bool(situation.pause),
        pause_reason=situation.pause.reason if situation.pause else None,
        pause_output=situation.pause.output or None if situation.pause else None,
        outages=[down.reason for service, down in situation.project.downtimes.items() if service != CLUSTER],
        cluster_trouble=lost.reason if (lost := situation.project.downtimes.get(CLUSTER)) else None,
        together=together(situation),
        merging_stopped=stop.with_cure if (stop := situation.project.merging.stop) else None,
        tasks=[task_status(view) for view in views],
        capacities=capacities(situation),
    )
    if (project.checkout.settings_path, project.checkout.repo) == (
        situation.project.settings_path,
        situation.project.repo,
    ):
        glance.keep(report.model_dump_json(), situation.now, _next_change(situation, views, report))
    return report


def keep_status(project: Project) -> None:
    """Prepare the report that the next `status` command shows, unless a current one is kept."""
    if not project.store.shared and not Glance(project.home, project.checkout.root).recall():
        with suppress(SubschedError):  # `status` itself says what is wrong
            status(Project.named(project.home, project.name, project.store))


def _next_change(situation: Situation, views: Sequence[TaskView], report: StatusReport) -> datetime:
    """Return when time alone could change the report.

    That is soon while work runs or an agent rests (the ETA) or a grant is live (the window), and else when a wait ends.
    """
    eta_shifts = situation.running or (
        report.estimated_completion_at and any(each.reason for each in report.capacities)
    )
    lasts = timedelta(seconds=10 if eta_shifts else 60 if situation.grants else 86400)
    ends = [
        *(each.wait.until for each in views if each.wait),
        *(each.reset_at for each in report.capacities),
        *(
            window.reset_at or situation.now + timedelta(seconds=10)
            for each in report.capacities
            for window in each.windows
        ),
    ]
    return min([situation.now + lasts, *(end for end in ends if end and end > situation.now)])


def outlook(situation: Situation, views: Sequence[TaskView]) -> Outlook:
    """Return the waves, the ETA and the critical path of these tasks."""
    shown, moving = (
        {each.task.key for each in views},
        {each.wave for each in views if each.status in _UNDER_WAY},
    )
    waves = [
        WaveView(
            wave_index=wave,
            status=wave_status(situation, tasks, live=wave in moving),
            tasks=[task.key for task in tasks],
        )
        for wave, members in tasks_by_wave(situation).items()
        if (tasks := [task for task in members if task.key in shown])
    ]
    left = remaining(situation, views)
    return Outlook(
        waves=waves, estimated_completion_at=left and situation.now + left[0], critical_path=left[1] if left else []
    )


def task_status(view: TaskView) -> TaskStatus:
    task = view.task
    return TaskStatus(
        key=task.key,
        title=task.spec.title,
        status=view.status,
        stage=task.stage,
        agent=task.claim.leases[0] if task.claim and task.claim.leases else task.agent,
        pr=task.pr.number if task.pr else None,
        pr_url=task.pr.url if task.pr else None,
        depends_on=tuple(view.needs),
        wave=view.wave,
        reason=view.reason,
        verdict=task.evidence.verdict if task.evidence else None,
        verdict_reason=task.evidence.reason if task.evidence else None,
    )
