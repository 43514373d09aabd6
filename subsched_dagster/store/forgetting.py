"""Takes a project out of the store, or points it at another checkout, in ways that a restore does not undo."""

import shutil
from pathlib import Path

from sqlalchemy import update

from subsched_dagster.home import Home
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.store import mirror, tables
from subsched_dagster.store.ledger import Ledger


def is_retired(home: Home, name: str) -> bool:
    """Whether a project of this name was forgotten. Dagster keeps history by name, so none is given out again."""
    return _mark(home, name).exists()


def forget(home: Home, ledger: Ledger, name: str) -> None:
    ledger.drop_project(name)
    _mark(home, name).parent.mkdir(parents=True, exist_ok=True)
    _mark(home, name).touch()
    shutil.rmtree(home.project(name) / "mirror", ignore_errors=True)
    home.kept_status(name).unlink(missing_ok=True)


def relocate(home: Home, ledger: Ledger, state: ProjectState) -> None:
    _set_root(ledger, state)
    mirror.keep_project(home, state)


def repeat(home: Home, ledger: Ledger) -> None:
    """Forget and move projects again, in a backup that was taken before that was done."""
    mirrored = {state.name: state for state, _ in mirror.read(home)}
    states = ledger.projects()
    moved = [now for then in states if (now := mirrored.get(then.name)) and now.root != then.root]
    for state in states:
        if is_retired(home, state.name):
            ledger.drop_project(state.name)
    for state in moved:  # one may have moved to where another was
        _set_root(ledger, state.but(root=Path(state.name)))
    for state in moved:
        _set_root(ledger, state)


def _set_root(ledger: Ledger, state: ProjectState) -> None:
    values = {"root": str(state.root), "data": state.model_dump_json()}
    ledger.connection.execute(update(tables.projects).filter_by(name=state.name).values(values))


def _mark(home: Home, name: str) -> Path:
    """Return the path of a project's mark. It is beside the project's folder, which the operator may delete."""
    return home.project(name).with_suffix(".forgotten")
