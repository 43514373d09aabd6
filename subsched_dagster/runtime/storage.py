"""Creates, checks and configures Dagster's storage.

It only has the history of runs, so a damaged one is set aside and the work goes on.
"""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

import yaml

from subsched_dagster.home import Home
from subsched_dagster.sandbox.kubernetes.cluster import Cluster
from subsched_dagster.sandbox.tether import tethered
from subsched_dagster.store.address import read_url
from subsched_dagster.store.postgres import Postgres
from subsched_dagster.store.sqlite import fault_in

TICKS_FILE = "schedules/schedules.db"
_SHARED = ("history/runs.db", "history/runs/index.db", TICKS_FILE)
_CREATE = """
from subsched_dagster.runtime.dagster_cli import collect_rarely
collect_rarely()
import dagster
instance = dagster.DagsterInstance.get()
instance.get_runs(limit=1)
instance.all_instigator_state()
"""
SCHEMA = "subsched_runs"
"""The PostgreSQL schema, which keeps these tables apart from those of any other Dagster deployment."""
_URL_VARIABLE = "SUBSCHED_DAGSTER_URL"
_POOLED = {"run_storage": "RunStorage", "event_log_storage": "EventLogStorage", "schedule_storage": "ScheduleStorage"}


def variables(home: Home) -> dict[str, str]:
    """Return the environment variables that a process needs in order to open the instance."""
    if not home.database_url:
        return {}
    url = read_url(home.database_url)
    url = url.update_query_dict({"options": f"{url.query.get('options', '')} -csearch_path={SCHEMA}".strip()})
    return {_URL_VARIABLE: url.render_as_string(hide_password=False)}


def exists(home: Home) -> bool:
    if home.database_url:
        return (home.dagster / "dagster.yaml").exists() and not fault(home)
    return (home.dagster / _SHARED[0]).exists()


def fault(home: Home) -> str | None:
    """Return what is wrong with the storage, if anything. A run's own event log is left out: no other needs it."""
    if home.database_url:
        with Postgres(home.database_url).transaction(writing=False) as ledger:
            finished = ledger.connection.exec_driver_sql(f"SELECT to_regclass('{SCHEMA}.finished')").scalar()
        return None if finished else "its tables are missing"
    found = ((name, fault_in(home.dagster / name)) for name in _SHARED)
    return next((f"{name}: {what}" for name, what in found if what), None)


def prepare(home: Home) -> None:
    """Create the storage if it is missing or damaged, and write the instance's `dagster.yaml`.

    Only the daemon may call this. The storage is ruined if two processes create it at once.
    """
    if home.database_url:
        # By name, because Dagster repeats these settings in each worker's command line.
        url = {"postgres_url": {"env": _URL_VARIABLE}}
        _configure(home.dagster, {part: _entry("pooled_storage", name, url) for part, name in _POOLED.items()})
        if fault(home):
            _create_in_postgres(home, Postgres(home.database_url))
    else:
        if damage := fault(home):
            _create_in_sqlite(home, damage)
        parts = {
            "run_storage": _entry("sqlite_storage", "RunStorage", {"base_dir": f"{home.dagster}/history"}),
            "event_log_storage": _entry(
                "sqlite_storage", "EventLogStorage", {"base_dir": f"{home.dagster}/history/runs"}
            ),
            "schedule_storage": _entry("ticks", "TickStorage", {"base_dir": f"{home.dagster}/schedules"}),
        }
        _configure(home.dagster, parts)


def _entry(module: str, name: str, config: object) -> dict[str, object]:
    """Return the entry of `dagster.yaml` that names one of this package's classes."""
    return {"module": f"subsched_dagster.runtime.{module}", "class": name, "config": config}


def _create_in_postgres(home: Home, postgres: Postgres) -> None:
    with postgres.transaction(writing=True) as ledger:
        ledger.connection.exec_driver_sql(f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE; CREATE SCHEMA {SCHEMA}")
    _create(home, home.dagster)
    with postgres.transaction(writing=True) as ledger:
        ledger.connection.exec_driver_sql(f"CREATE TABLE {SCHEMA}.finished ()")


def _create_in_sqlite(home: Home, damage: str) -> None:
    """Create the storage as a draft and then move it into place, because a kill would leave it half made."""
    draft, aside = home.path / "dagster.draft", home.path / "dagster.damaged"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    _create(home, draft)
    if home.dagster.exists():
        print(f"Dagster's storage is damaged ({damage}); it is now in {aside}", flush=True)
        shutil.rmtree(aside, ignore_errors=True)
        home.dagster.rename(aside)
    draft.rename(home.dagster)


def _create(home: Home, folder: Path) -> None:
    env = os.environ | variables(home) | {"DAGSTER_HOME": str(folder)}
    with tethered([sys.executable, "-c", _CREATE], env=env) as creation:
        if creation.wait():
            sys.exit(f"cannot make Dagster's storage for {folder}")


def _configure(folder: Path, storage: Mapping[str, object]) -> None:
    folder.mkdir(exist_ok=True)
    draft = folder / "dagster.new"  # a worker that is starting must not read half of it
    settings = yaml.safe_load(Path(__file__).with_name("dagster.yaml").read_text())
    if Cluster.find():
        settings["run_launcher"] = _entry("k8s_launcher", "HardenedK8sRunLauncher", {})
        settings["run_monitoring"]["start_timeout_seconds"] = 900  # the launcher gives up sooner, and says why
    draft.write_text(yaml.safe_dump({**settings, **storage}))
    draft.replace(folder / "dagster.yaml")
