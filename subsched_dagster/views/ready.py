"""Lists the pull requests that wait for review, in an order in which they can be merged."""

from collections.abc import Iterator
from dataclasses import dataclass

from subsched_dagster.lifecycle.merging import clearance_of
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.train import may_ask_for_merge
from subsched_dagster.views.changes import Size, size_of
from subsched_dagster.views.survey import Survey
from subsched_dagster.views.together import clash_of


@dataclass(frozen=True)
class ReadyPull:
    survey: Survey
    task: Task
    after: list[Task]
    """The unmerged tasks that it builds on or needs."""

    @property
    def ci(self) -> str:
        return (
            (self.task.followup.ci or "pending")
            if self.survey.situation.settings.execution.ci_monitoring
            else "not watched"
        )

    @property
    def size(self) -> Size | None:
        return size_of(self.survey.project, self.task)

    @property
    def merging(self) -> str | None:
        """How its merge stands, if someone wants that."""
        wait = self.survey.views[self.task.key].wait
        return wait.reason.partition(f"{self.task.pr.url}: ")[2] if wait and self.task.pr else None

    @property
    def may_be_asked_for(self) -> bool:
        situation, known = self.survey.situation, clearance_of(self.task)
        is_asked = self.task.merge_request and not (known and (known.refusal or known.objections))
        is_landing = self.task.key in situation.aboard and not situation.project.merging.is_trial
        return may_ask_for_merge(situation, self.task) and not (
            is_asked or is_landing or situation.project.merging.stop
        )

    @property
    def goes_with_all(self) -> bool:
        """Whether the button for all takes it. That sets no objection aside."""
        known = clearance_of(self.task)
        return self.may_be_asked_for and not (self.doubts or (known and known.objections))

    @property
    def doubts(self) -> list[str]:
        """The reasons to look twice."""
        return list(self._doubts())

    def _doubts(self) -> Iterator[str]:
        task, evidence = self.task, self.task.evidence
        lacks_proof = evidence and evidence.verdict == "unproven" and evidence.changes_code
        if evidence and (lacks_proof or evidence.verdict in ("failed", "weakened", "changed")):
            yield evidence.reason
        if self.ci not in ("passed", "pending", "none", "not watched"):
            yield f"CI: {self.ci}"
        if (known := clearance_of(task)) and not self.merging:
            yield from (each.words for each in known.objections)
            if known.obstacle and not known.is_passing and self.may_be_asked_for:
                yield known.obstacle
        if clash := clash_of(self.survey.situation, task.key):
            yield clash
        if task.pr and task.pr.mergeable is False:
            yield "it conflicts with its base"
        if task.pr and task.pr.head != task.commits.verified:
            yield "its newest commit was not gated"


def ready_pulls(survey: Survey) -> list[ReadyPull]:
    tasks, plan = survey.situation.tasks, survey.situation.plan
    ready = [view for view in survey.views.values() if view.status is Status.READY_FOR_REVIEW]
    return [
        ReadyPull(
            survey,
            view.task,
            [tasks[key] for key in dict.fromkeys([*view.task.stack, *view.needs]) if key in tasks and tasks[key].stage],
        )
        for view in sorted(ready, key=lambda view: plan.waves.get(view.task.key, 0))
    ]
