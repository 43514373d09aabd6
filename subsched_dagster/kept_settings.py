"""Keeps a copy of a project's last good settings in the home, for showing its tasks. No work ever runs by it.

The graph and the board use it while the real file is broken, and in a container that has no checkout.
"""

import json
import os
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from subsched_dagster.config.schedule import Schedule
from subsched_dagster.config.settings import Settings
from subsched_dagster.config.settings_file import replace_file
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.project import Project


def keep_settings(project: Project) -> None:
    """Copy the settings if they are good, and else note what is wrong with them. A full disk is passed over."""
    kept = _read(project)
    try:
        # The notifications' addresses are secrets.
        new = {"settings": project.settings.model_dump_json(exclude_unset=True, exclude={"notifications"})}
    except InvalidInput as error:
        new = kept | {"problem": str(error)}
    if new != kept:
        with suppress(OSError, SubschedError):
            project.folder.mkdir(parents=True, exist_ok=True)
            replace_file(project.home.kept_settings(project.name), json.dumps(new))


def for_showing(project: Project) -> tuple[Project, str | None]:
    """Return the project with settings that can be read, and what is wrong with its real ones, if anything."""
    try:
        project.settings  # noqa: B018
    except InvalidInput as error:
        kept, stand_in = _read(project), replace(project)
        vars(stand_in)["settings"] = Settings()
        with suppress(KeyError, ValidationError):  # none were ever good, or another version has kept them
            vars(stand_in)["settings"] = Settings.model_validate_json(kept["settings"])
        # Where the checkout cannot be seen, only the daemon knows whether it is gone.
        return stand_in, kept.get("problem") if kept and not os.path.isdir(project.checkout.root) else str(error)
    return project, None


def shape_of(project: Project) -> tuple[Schedule | None, tuple[str, ...]]:
    """Return the settings that a project's Dagster definitions are built from: its schedule and its gate's commands."""
    settings = for_showing(project)[0].settings
    return settings.schedule, tuple(map(str, settings.verification.gate_steps))


def _read(project: Project) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads(project.home.kept_settings(project.name).read_bytes()))
    return {}
