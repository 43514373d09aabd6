"""The task manifest: a backlog in a JSON or YAML file."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from subsched_dagster.config import document
from subsched_dagster.config.document import Misfit
from subsched_dagster.config.fields import Integer, Section, Text, matching

MAX_BYTES = 32 << 20
MAX_TASKS = 100_000


def _safe_key(key: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", key, re.ASCII) or re.search(r"\.\.|\.$|\.lock$", key):
        raise ValueError(
            "an id names a folder and a branch: expected up to 64 of A-Z, a-z, 0-9, -, _ and ., "
            "starting with a letter or digit, without .. and not ending in . or .lock"
        )
    if key.isdecimal():
        raise ValueError(f"a bare number names a GitHub issue; use an id such as task-{key}")
    return key


class ManifestTask(Section):
    id: Annotated[str, AfterValidator(_safe_key)]
    """The task's key. `task_id` is another name for it."""
    description: Text = ""
    """What an agent is asked to do. Its first line is the title."""
    command: Annotated[Text, Field(max_length=30_000)] = ""
    """Run by `sh`; with `run_with: agent`, an instruction."""
    run_with: Literal["shell", "agent"] | None = None
    """By default `shell` when there is a command, else `agent`."""
    depends_on: tuple[str, ...] = ()
    """Tasks that must be delivered first."""
    priority: Integer = 0
    """Higher starts first."""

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

    @property
    def in_shell(self) -> bool:
        return bool(self.command.strip()) and self.run_with != "agent"


class Manifest(Section):
    version: Annotated[str, matching(r"1(\.0)?", "1.0")] = "1.0"
    tasks: Annotated[tuple[ManifestTask, ...], Field(max_length=MAX_TASKS)]

    @model_validator(mode="after")
    def _ids_fit_together(self) -> Self:
        # Ids name folders, and on macOS two that differ in case name the same one.
        ids: dict[str, str] = {}
        for index, task in enumerate(self.tasks):
            if first := ids.get(task.id.lower()):
                raise Misfit(["tasks", index, "id"], f"duplicate of the id {first}; give each task its own")
            ids[task.id.lower()] = task.id
        for index, task in enumerate(self.tasks):
            for position, key in enumerate(task.depends_on):
                location: document.Location = ["tasks", index, "depends_on", position]
                if key == task.id:
                    raise Misfit(location, f"{key} depends on itself; remove this entry")
                if ids.get(key.lower()) != key:
                    raise Misfit(location, f"unknown dependency {key!r}; {document.suggest(key, ids.values())}")
        return self


def load_manifest(path: Path) -> Manifest:
    return document.load(path, Manifest, MAX_BYTES)
