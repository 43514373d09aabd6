"""The Dagster Component, which adds a repository to a team's own code location."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from dagster import (
    Component,
    ComponentLoadContext,
    DefaultSensorStatus,
    Definitions,
    ResolutionContext,
    Resolvable,
    Resolver,
    sensor,
)

from subsched_dagster.config.settings import FILE_NAME
from subsched_dagster.defs.pipeline import project_definitions, shared_definitions
from subsched_dagster.defs.resources import RESOURCE_KEY, SubschedResource
from subsched_dagster.defs.scope import Scope
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.home import Home
from subsched_dagster.operations.projects import open_project
from subsched_dagster.project import settings_of
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.store.database import Store

_STARTING_SECONDS = 90
"""How long to wait for the store. After a reboot, PostgreSQL may come up later than the code server."""


def _resolve(context: ResolutionContext, written: str) -> Path:
    """Return the absolute path of a settings file that a `defs.yaml` names."""
    path = Path(os.path.expanduser(written))
    # Only the folder is resolved: the file may be a link that leads out of its checkout.
    return Path(os.path.realpath(context.resolve_source_relative_path(str(path.parent)))) / path.name


@dataclass
class SubschedComponent(Component, Resolvable):
    """Turns a repository's backlog into verified pull requests.

    Nothing starts until someone runs `subsched allow` in the checkout, with this deployment's SUBSCHED_HOME.
    """

    settings: Annotated[
        Path,
        Resolver(
            _resolve,
            model_field_type=str,
            description="The subsched.yaml at the top of a git checkout. A relative path starts at this file's folder.",
            examples=["~/src/app/subsched.yaml"],
        ),
    ]

    def __post_init__(self) -> None:
        self._opened: SubschedResource | None = None

    def build_defs(self, context: ComponentLoadContext) -> Definitions:
        # Dagster refuses a name that is defined twice, so what several components share is left to the first.
        peers = [*context.component_tree.get_all_components(SubschedComponent), self]
        if next(peer for peer in peers if peer.settings == self.settings) is not self:
            return Definitions()
        scope, parts = Scope(frozenset(peer.settings.parent for peer in peers)), []
        try:
            subsched = peers[0]._resource(_STARTING_SECONDS if peers[0] is self else 0)
            parts.append(Definitions(resources={RESOURCE_KEY: subsched}))
            if peers[0] is self:
                parts.append(shared_definitions(subsched, scope))
            state = self._project(subsched.home, subsched.store)
            subsched.store.check_home(state)
            parts.append(project_definitions(subsched, state))
            # Only now, so that a known project keeps its definitions: a queued run needs them.
            self._check_file()
            settings_of(state)
        except SubschedError as error:
            parts.append(self._failing_sensor(scope, error))
        return Definitions.merge(*parts)

    def _resource(self, patience: float) -> SubschedResource:
        """Return the same resource each time, because Dagster refuses two different ones under one key."""
        if self._opened is None:
            home = Home.locate()
            self._opened = SubschedResource(home=home, store=Store(home, patience).patient(0))
        return self._opened

    def _project(self, home: Home, store: Store) -> ProjectState:
        """Return the checkout's project, and register it if it is new.

        Every run worker loads the component too, so a known project costs one read and is never changed.
        """
        root = self.settings.parent
        if self.settings.name != FILE_NAME:
            raise InvalidInput(f"`settings` must name a checkout's {FILE_NAME}")
        with store.read() as ledger:
            if state := ledger.project_at(root):
                return state
        self._check_file()
        if not (root / ".git").exists():
            raise InvalidInput(f"{root} is not the top of a git checkout")
        name = open_project(home, root).name
        with store.read() as ledger:
            return ledger.project(name)

    def _check_file(self) -> None:
        if not os.path.isfile(self.settings):
            raise InvalidInput("there is no such file, or this user may not read its folder")

    def _failing_sensor(self, scope: Scope, error: SubschedError) -> Definitions:
        """Return a sensor that fails with the error. Raising it would take the team's other definitions down."""
        message = f"subsched cannot use {self.settings}: {error}\nMend that, then reload the code location."
        logging.getLogger("subsched_dagster").warning(message)

        @sensor(
            name=scope.of(f"problem_{hashlib.sha256(bytes(self.settings)).hexdigest()[:8]}"),
            description=message,
            default_status=DefaultSensorStatus.RUNNING,
        )
        def problem() -> None:
            raise SubschedError(message)

        return Definitions(sensors=[problem])
