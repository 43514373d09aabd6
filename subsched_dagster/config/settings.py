"""The top level of `subsched.yaml`, its smaller sections, and its loader."""

from collections.abc import Container
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from subsched_dagster.config import document
from subsched_dagster.config.agents import DEFAULT_AGENTS, Agents, AgentSettings
from subsched_dagster.config.compatibility import WithFixedKeys
from subsched_dagster.config.competition import Competition
from subsched_dagster.config.faults import Misfit, suggest
from subsched_dagster.config.fields import (
    Label,
    Positive,
    RepositoryPath,
    Score,
    Seconds,
    Section,
)
from subsched_dagster.config.forge import ForgeSettings, GitHubSettings
from subsched_dagster.config.isolation import Isolation, Size
from subsched_dagster.config.merge import Merge
from subsched_dagster.config.notifications import Notifications
from subsched_dagster.config.providers import BUILT_IN
from subsched_dagster.config.schedule import Schedule
from subsched_dagster.config.verification import Verification
from subsched_dagster.config.waves import Dependencies, Waves
from subsched_dagster.config.workflow import Workflow

FILE_NAME = "subsched.yaml"
MAX_BYTES = 1 << 20
PROTECTED_PATHS = (
    *(".github/workflows/", ".github/actions/", ".gitlab-ci.yml", ".circleci/"),
    *(".gitea/workflows/", ".gitea/actions/", ".forgejo/workflows/", ".forgejo/actions/"),
    *(".woodpecker/", ".woodpecker.y*ml", ".drone.yml"),
    *(FILE_NAME, "**/AGENTS.md"),
    *(path for provider in BUILT_IN.values() for path in provider.protected_paths),
    ".mcp.json",
)


class Execution(Section):
    concurrency: Positive = 1
    """Tasks of this repository that run at once."""
    max_agent_failures: Positive = 2
    """Failures of one agent on one task before the next agent, or a person, is asked."""
    max_retries: Score = 2
    """Further attempts after a timeout, or after a shell task's failure."""
    max_agent_switches: Positive = 6
    """Switches after which the next agent met its limit too, with nothing changed, before a person is asked."""
    max_verification_failures: Positive = 2
    """Failed gates on one task before a person is asked."""
    max_task_runtime: Seconds = 6 * 3600
    """Time a task may spend inside stages. Waiting does not count."""
    max_tasks_per_run: Positive = 50
    """Tasks that one grant may hand to agents."""
    agent_timeout_seconds: Seconds = 3600
    """Time for one agent call or shell task."""
    agent_idle_seconds: Seconds = 1200
    """Time that an agent may print nothing."""
    max_workspace_size: Size = "20g"
    """Disk that one workspace and its cache may take before the task is stopped, and a person is asked."""
    ci_monitoring: bool = False
    """Send a pull request's failed checks to revision."""
    max_ci_repairs: Score = 3
    """Such revisions of one pull request before a person is asked."""
    pr_review_enabled: bool = False
    """An agent reviews each change before it is published."""
    max_review_cycles: Positive = 3
    """The request for changes at which a person is asked."""
    max_open_prs: Positive | None = None
    """No new issue starts while this many have, or are about to have, an open pull request."""


class Priority(Section):
    label_scores: dict[Label, Score] = Field(default_factory=dict)
    """An issue takes its labels' highest score; higher starts first."""


class Queue(Section):
    priority: Priority = Priority()


class Handoff(Section):
    continuous: bool = True
    """Check the handoff after each agent call, and write one if the agent left none."""


class CommitSettings(Section):
    sign_off: bool = False
    """End each commit's message with the operator's `Signed-off-by`, as git's `format.signOff` also asks."""


class Settings(WithFixedKeys):
    forge: ForgeSettings = ForgeSettings()
    """Where the issues and pull requests are."""
    github: GitHubSettings = GitHubSettings()
    """Another name for `forge`, with `kind: github`."""
    agents: Agents = DEFAULT_AGENTS
    execution: Execution = Execution()
    queue: Queue = Queue()
    dependencies: Dependencies = Dependencies()
    waves: Waves = Waves()
    competition: Competition = Competition()
    handoff: Handoff = Handoff()
    verification: Verification = Verification()
    commits: CommitSettings = CommitSettings()
    merge: Merge = Merge()
    workflow: Workflow = Workflow()
    isolation: Isolation = Isolation()
    schedule: Schedule | None = None
    notifications: Notifications = Notifications()
    protected_paths: tuple[RepositoryPath, ...] = PROTECTED_PATHS
    """An agent's change to any of these needs the operator's approval."""
    max_diff_lines: Positive = 5000
    """So does a change that adds and removes more lines than this."""
    conflicts: Literal["human", "agent"] = "human"
    """Who tries first when a change conflicts with its base."""

    @property
    def forge_section(self) -> str:
        """The name under which the file has the forge's settings, for a message."""
        return "forge" if "forge" in self.model_fields_set else "github"

    @field_validator("github", mode="before")
    @classmethod
    def _github_has_no_kind(cls, section: object) -> object:
        if isinstance(section, dict) and "kind" in section:
            raise Misfit(["kind"], "only forge has a kind, so rename this section to forge")
        return section

    @model_validator(mode="after")
    def _github_is_the_forge(self) -> Self:
        if {"forge", "github"} <= self.model_fields_set:
            raise Misfit(["github"], "forge and github are two names for one section; keep only forge")
        if "github" in self.model_fields_set:
            vars(self)["forge"] = ForgeSettings.model_construct(**dict(self.github))  # as the model is frozen
        return self

    @model_validator(mode="after")
    def _providers_run_in_containers(self) -> Self:
        if self.isolation.backend == "host" and "agents" in self.model_fields_set and self.providers:
            message = f"{self.providers[0]} runs only in a container; set backend: container, or disable the agent"
            raise Misfit(["isolation", "backend"], message)
        return self

    @model_validator(mode="after")
    def _hosts_and_folders_are_used(self) -> Self:
        for name in (name for name, agent in self.agents.items() if agent.hosts):
            if self.isolation.backend == "host":
                raise Misfit(["agents", name, "hosts"], "would be ignored, because the host backend limits nothing")
            if self.isolation.network:
                message = "would be ignored, because your own proxy decides; allow the hosts there"
                raise Misfit(["agents", name, "hosts"], message)
        for name in self.isolation.auth.model_extra or ():
            if name not in self.agents:
                raise Misfit(["isolation", "auth", name], f"unknown key; {suggest(name, {**BUILT_IN, **self.agents})}")
        return self

    @model_validator(mode="after")
    def _services_can_be_kept_in(self) -> Self:
        if self.verification.services and self.isolation.backend == "host":
            raise Misfit(["verification", "services"], "services are containers; set isolation.backend: container")
        if self.verification.services and self.isolation.network:
            message = "your own proxy would let a service out as it does an agent; remove isolation.network"
            raise Misfit(["verification", "services"], message)
        return self

    @property
    def enabled_agents(self) -> dict[str, AgentSettings]:
        if self.isolation.backend == "host" and "agents" not in self.model_fields_set:
            return {}  # a project of shell tasks alone
        return {name: agent for name, agent in self.agents.items() if agent.enabled}

    def without_agents(self, names: Container[str]) -> Self:
        return self.model_copy(
            update={"agents": {name: each for name, each in self.agents.items() if name not in names}}
        )

    @property
    def providers(self) -> list[str]:
        """The enabled agents that use a subscription."""
        return [name for name in self.enabled_agents if name in BUILT_IN]

    @property
    def agents_with_login(self) -> list[str]:
        """The enabled agents that have a credential, and so an account that could be billed."""
        return [name for name, agent in self.enabled_agents.items() if name in BUILT_IN or agent.secrets]

    @property
    def secret_variables(self) -> list[str]:
        return [variable for agent in self.agents.values() for variable in agent.secrets]


def load_settings(path: Path) -> Settings:
    return document.load(path, Settings, MAX_BYTES)
