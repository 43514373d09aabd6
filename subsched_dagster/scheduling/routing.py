"""Chooses the agent that takes a task."""

from collections import Counter
from collections.abc import Sequence

from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown
from subsched_dagster.lifecycle.recovery import willing_agents
from subsched_dagster.lifecycle.stages import REVIEWS, Stage
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.capacity import model_scope, project_scope
from subsched_dagster.scheduling.situation import Situation, Wait
from subsched_dagster.text import clock


def lacks_an_agent(task: Task, settings: Settings) -> Wait | None:
    doubtful = task.counters.agent_failures or "agents" not in settings.model_fields_set
    if doubtful and task.needs_agent and not willing_agents(task, settings):
        return Wait(
            f"no enabled agent can take it; enable one, or `subsched resolve {task.key} --note TEXT`",
            Status.BLOCKED,
            code="NO_CAPACITY",
        )
    return None


def cooldown_of(situation: Situation, agent: str, stage: Stage) -> Cooldown | None:
    settings, capacity = situation.settings.agents[agent], situation.capacity(agent)
    scopes = model_scope(settings.models.of(stage.role)), project_scope(situation.project.name)
    return capacity.cooldown_at(situation.now, *scopes) or capacity.pressure(settings.reserve, situation.now)


def describe(agent: str, cooldown: Cooldown) -> str:
    if cooldown.until is None:
        return f"{agent} is disabled until `subsched capacity clear {agent}`: {cooldown.reason}"
    lacks_cure = cooldown.state is AgentState.AUTH_ERROR and "`subsched login" not in cooldown.reason
    remedy = f" (`subsched login {agent}` renews it)" if lacks_cure else ""
    return f"{agent} rests until {clock(cooldown.until)}: {cooldown.reason}{remedy}"


class Router:
    """Leases agents to tasks during one decision, within each agent's concurrency."""

    def __init__(self, situation: Situation, *, fair: bool) -> None:
        self._situation, self._fair = situation, fair
        self._own = Counter(agent for task in situation.tasks.values() if task.claim for agent in task.claim.leases)
        self.wanted: set[str] = set()
        """The agents that a task would take now, if they had room."""

    def choose(self, task: Task, used: Sequence[str | None] = (), favourite: str | None = None) -> str | Wait:
        """Return the agent for a task, or why it has to wait. `used` are the agents of a competition's other slots."""
        situation = self._situation
        assert task.stage
        if wait := lacks_an_agent(task, situation.settings):
            return wait
        agents = willing_agents(task, situation.settings)
        stage = Stage.PR_REVIEW if task.contest and task.contest.awaits_judge else task.stage
        cooldowns = {agent: cooldown for agent in agents if (cooldown := cooldown_of(situation, agent, stage))}
        awake = [agent for agent in agents if agent not in cooldowns]
        if free := [agent for agent in awake if self.has_room(agent)]:
            if favourite in free:
                return favourite
            if task.stage in REVIEWS:  # a fresh pair of eyes, where there is one
                free = [agent for agent in free if agent != task.agent] or free
            free = [agent for agent in free if used.count(agent) == min(map(used.count, free))]
            if not situation.capacity(free[0]).is_fresh(situation.now):
                return free[0]
            fresh = [agent for agent in free if situation.capacity(agent).is_fresh(situation.now)]
            return max(
                fresh,
                key=lambda agent: situation.capacity(agent).room(
                    situation.settings.agents[agent].reserve, situation.now
                ),
            )
        self.wanted.update(awake)
        reasons = [
            *(f"{agent} is busy" for agent in awake),
            *(describe(agent, cooldown) for agent, cooldown in cooldowns.items()),
        ]
        until = min((cooldown.until for cooldown in cooldowns.values() if cooldown.until), default=None)
        return Wait("; ".join(reasons), Status.WAITING_CAPACITY, until, brief=bool(awake))

    def lease(self, agent: str) -> None:
        self._own[agent] += 1

    def has_room(self, agent: str) -> bool:
        situation = self._situation
        # After a refusal, one call finds out whether it has passed.
        limit = 1 if situation.capacity(agent).refusals else situation.settings.agents[agent].concurrency
        if limit is None:
            return True
        free = limit - self._own[agent] - sum(rival.leases[agent] for rival in situation.rivals)
        mine = (self._own[agent], situation.project.served_at)
        ahead = [
            rival
            for rival in situation.rivals
            if agent in rival.wants and (rival.leases[agent], rival.served_at) < mine
        ]
        return free > (len(ahead) if self._fair else 0)
