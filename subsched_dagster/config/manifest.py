"""The task manifest: a backlog in a JSON or YAML file."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, ValidationInfo, model_validator

from subsched_dagster.config import document
from subsched_dagster.config.competition import MAX_SLOTS, Strategy, check_voters
from subsched_dagster.config.faults import Location, Misfit, suggest
from subsched_dagster.config.fields import Integer, Label, Positive, RepositoryPath, Score, Section, Text, matching
from subsched_dagster.config.waves import MAX_EDGES, Orders, Ref, is_issue_ref, without_a_loop
from subsched_dagster.text import head

MAX_BYTES = 32 << 20
MAX_TASKS = 50_000


def _safe_key(key: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", key, re.ASCII) or re.search(r"\.\.|\.$|\.lock$", key):
        raise ValueError(
            "an id names a folder and a branch: expected up to 64 of A-Z, a-z, 0-9, -, _ and ., "
            "starting with a letter or digit, without .. and not ending in . or .lock"
        )
    if key.isdecimal():
        raise ValueError(f"a bare number names an issue; use an id such as task-{key}")
    return key


class Condition(Section):
    """A dependency that holds only if the other task writes a certain file."""

    task: Ref
    if_output: RepositoryPath
    """The dependency stands only if that task writes this."""


Dependency = Annotated[
    Annotated[Ref, Tag("[ref]")] | Annotated[Condition, Tag("[condition]")],
    Discriminator(lambda value: "[condition]" if isinstance(value, dict | Condition) else "[ref]"),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
]


class ManifestTask(Section):
    id: Annotated[str, AfterValidator(_safe_key)]
    """The task's key. `task_id` is another name for it."""
    description: Text = ""
    """What an agent is asked to do. Its first line is the title."""
    command: Annotated[Text, Field(max_length=30_000)] = ""
    """Run by `sh`; with `run_with: agent`, an instruction."""
    run_with: Literal["shell", "agent"] | None = None
    """By default `shell` when there is a command, else `agent`."""
    github_issue: Positive | None = None
    """The issue that has the task's text."""
    depends_on: tuple[Dependency, ...] = ()
    """What must be delivered first. A number is an issue."""
    inputs: tuple[RepositoryPath, ...] = ()
    """The files, folders and globs that it reads."""
    outputs: tuple[RepositoryPath, ...] = ()
    """Those that it writes."""
    estimated_duration_ms: Annotated[Score, Field(le=10**12)] | None = None
    tags: tuple[Label, ...] = ()
    """Scored by `queue.priority.label_scores`, as an issue's labels are."""
    priority: Integer = 0
    """Higher starts first."""
    max_retries: Score | None = None
    """By default `execution.max_retries`."""
    timeout_ms: Annotated[Positive, Field(le=10**12)] | None = None
    """Time for one attempt; by default `execution.agent_timeout_seconds`."""
    optional: bool = False
    """If it fails, it is skipped and its dependents go on."""
    fallback_task_id: str | None = None
    """The task that runs only if this one fails, and then stands in for it."""
    competitive: bool = False
    """It is implemented in several slots, and the best is kept."""
    slots: Annotated[Positive, Field(le=MAX_SLOTS)] | None = None
    """By default `competition.slots`."""
    winner_selection: Strategy | None = None
    """By default `competition.winner_selection`."""

    @model_validator(mode="before")
    @classmethod
    def _task_id_is_id(cls, value: Any) -> Any:
        if isinstance(value, dict) and "task_id" in value:
            if "id" in value:
                raise Misfit(["task_id"], "another name for id; keep one of them")
            return {"id" if key == "task_id" else key: item for key, item in value.items()}
        return value

    @model_validator(mode="after")
    def _shell_has_a_command(self) -> Self:
        if self.run_with == "shell" and not self.command.strip():
            raise Misfit(["run_with"], "a shell task needs a command")
        return self

    @model_validator(mode="after")
    def _competes_as_asked(self) -> Self:
        if self.competitive:
            check_voters(self.winner_selection, self.slots)
        elif "competitive" not in self.model_fields_set and ((self.slots or 1) > 1 or self.winner_selection):
            raise Misfit(["slots" if self.slots else "winner_selection"], "would be ignored; add competitive: true")
        return self

    @property
    def in_shell(self) -> bool:
        return bool(self.command.strip()) and self.run_with != "agent"


class Manifest(Section):
    version: Annotated[str, matching(r"1(\.0+)?", "1.0")] = "1.0"
    tasks: Annotated[tuple[ManifestTask, ...], Field(max_length=MAX_TASKS)]
    order: Orders = ()
    """As `dependencies.order` in the settings."""

    @model_validator(mode="before")
    @classmethod
    def _within_limits(cls, value: Any) -> Any:
        """Refuse too many dependencies and files, before any is checked: with YAML's aliases, few lines list many."""
        tasks = value.get("tasks") if isinstance(value, dict) else None
        entries = (task.values() for task in (tasks if isinstance(tasks, list) else ()) if isinstance(task, dict))
        if sum(len(each) for entry in entries for each in entry if isinstance(each, list)) > 2 * MAX_EDGES:
            raise ValueError(f"the tasks list more than {2 * MAX_EDGES:,} dependencies and files")
        return value

    @model_validator(mode="before")
    @classmethod
    def _has_its_top_level(cls, value: Any) -> Any:
        if value is None or value == {}:
            raise ValueError("the file is empty; expected `tasks`, with a list under it")
        if not isinstance(value, dict):
            raise ValueError("expected `tasks`, with the list of tasks under it")
        if "tasks" in value and value["tasks"] is None:
            raise Misfit(["tasks"], "is empty; list the tasks under it, each beginning with `- id: NAME`")
        return value

    @model_validator(mode="after")
    def _ids_fit_together(self, info: ValidationInfo) -> Self:
        # Ids name folders, and on macOS two that differ in case name the same one.
        ids: dict[str, str] = {key.lower(): key for key in info.context or ()}
        for index, task in enumerate(self.tasks):
            if first := ids.get(task.id.lower()):
                raise Misfit(["tasks", index, "id"], f"duplicate of the id {first}; give each task its own")
            ids[task.id.lower()] = task.id
        for index, task in enumerate(self.tasks):
            for position, entry in enumerate(task.depends_on):
                key = entry if isinstance(entry, str) else entry.task
                location: Location = ["tasks", index, "depends_on", position]
                if key == task.id:
                    raise Misfit(location, f"{key} depends on itself; remove this entry")
                if ids.get(key.lower()) != key and not is_issue_ref(key):
                    raise Misfit(location, f"unknown dependency {key!r}; {suggest(key, ids.values())}")
        return self

    @model_validator(mode="after")
    def _fallbacks_can_run(self) -> Self:
        fallbacks = {task.id: task.fallback_task_id for task in self.tasks}
        for index, task in enumerate(self.tasks):
            location: Location = ["tasks", index, "fallback_task_id"]
            if (key := task.fallback_task_id) is not None and key not in fallbacks:
                raise Misfit(location, f"unknown task {key!r}; {suggest(key, fallbacks)}")
            if key in task.depends_on:
                raise Misfit(location, f"{key} runs only after {task.id} has failed, so {task.id} cannot depend on it")
        without_a_loop({key: fallback for key, fallback in fallbacks.items() if fallback})
        return self


def bare_task_warnings(tasks: Iterable[ManifestTask]) -> list[str]:
    """Warn of the tasks that would go to an agent with nothing to do."""
    bare = [task.id for task in tasks if not (task.description.strip() or task.command.strip() or task.github_issue)]
    if not bare:
        return []
    names, verb = head(", ".join(bare), 300), "have" if bare[1:] else "has"
    return [f"Warning: {names} {verb} no description, command or github_issue, so an agent would have nothing to do"]


def parse_added_tasks(name: str, text: str, queued: Collection[str]) -> Manifest:
    """Parse a manifest that a task has written. It may depend on the queued tasks, and may not repeat their ids."""
    return document.parse(Path(name), text, Manifest, queued)


def load_manifest(path: Path) -> Manifest:
    return document.load(path, Manifest, MAX_BYTES)
