"""What subsched relies on outside Dagster's public API is in one module, and the installed Dagster has it."""

import ast
import inspect
import re
import subprocess
import sys
import tomllib
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

import dagster_postgres
import pytest
from dagster import DagsterInstance
from dagster_docker import DockerRunLauncher
from dagster_k8s import K8sRunLauncher
from packaging.requirements import Requirement
from packaging.version import Version

from subsched_dagster.runtime import internals, k8s_launcher, launcher, pooled_storage, sqlite_storage, ticks

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "subsched_dagster"
PUBLIC = {"dagster", "dagster_docker", "dagster_k8s", "dagster_postgres"}
SUBCLASSES = {
    launcher.HardenedDockerRunLauncher: DockerRunLauncher,
    k8s_launcher.HardenedK8sRunLauncher: K8sRunLauncher,
    ticks.KnownSchema: internals.SqlScheduleStorage,
    ticks.TickStorage: internals.SqliteScheduleStorage,
    sqlite_storage.RunStorage: internals.SqliteRunStorage,
    sqlite_storage.EventLogStorage: internals.SqliteEventLogStorage,
    pooled_storage._Pooled: dagster_postgres.PostgresRunStorage,
}
OUR_OWN = {"_launch", "_launch_pass", "_seen", "_is_there", "_engine"}


def dagster_imports(path):
    """Yield the module and the name, if any, of each import from one of Dagster's packages."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((each.name, None) for each in node.names if each.name.startswith("dagster"))
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("dagster"):
            yield from ((node.module, each.name) for each in node.names)


def test_no_other_file_names_a_private_part():
    others = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".yaml") and path.name != "internals.py"]
    imports = {each for path in others if path.suffix == ".py" for each in dagster_imports(path)}
    assert {module for module, _ in imports} == PUBLIC
    assert [name for _, name in imports if name and re.match("_(?!_)", name)] == []
    assert [
        path.name for path in others if re.search(r"\bdagster\w*\._(?!_)|dagster_webserver", path.read_text())
    ] == []


@pytest.mark.parametrize("name", internals.SOURCES)
def test_each_name_exists(name):
    assert getattr(internals, name) is getattr(import_module(internals.SOURCES[name]), name)


def test_the_type_checker_sees_the_same_names():
    assert {name: module for module, name in dagster_imports(Path(internals.__file__))} == internals.SOURCES


def test_the_daemons_module_can_be_run():
    assert find_spec(f"{internals.DAEMON_MODULE}.__main__")


@pytest.mark.parametrize("name", ["MIN_INTERVAL_LOOP_TIME", "is_under_min_interval"])
def test_the_sensor_loop_uses_each_name_that_the_daemon_replaces(name):
    loop = import_module(internals.SENSOR_LOOP_MODULE)
    assert (
        name in loop.execute_sensor_iteration_loop.__code__.co_names + loop.execute_sensor_iteration.__code__.co_names
    )


@pytest.mark.parametrize(
    ("ours", "name"),
    [
        (ours, name)
        for ours in SUBCLASSES
        for name in vars(ours)
        if name not in OUR_OWN and not name.startswith(("__", "_abc"))
    ],
)
def test_each_overridden_method_exists_with_as_many_parameters(ours, name):
    mine, theirs = getattr(ours, name), getattr(SUBCLASSES[ours], name)
    assert type(mine) is type(theirs)
    if callable(mine):
        assert len(inspect.signature(mine).parameters) == len(inspect.signature(theirs).parameters)


@pytest.mark.parametrize(
    ("parent", "attribute"),
    [
        (internals.SqliteScheduleStorage, "_conn_string"),
        (internals.SqliteRunStorage, "_conn_string"),
        (internals.SqliteEventLogStorage, "_db_lock"),
        (internals.SqliteEventLogStorage, "_initialized_dbs"),
        (dagster_postgres.PostgresRunStorage, "_engine"),
        (dagster_postgres.PostgresEventLogStorage, "_engine"),
        (dagster_postgres.PostgresScheduleStorage, "_engine"),
    ],
)
def test_each_private_attribute_that_a_subclass_uses_is_set(parent, attribute):
    assert re.search(rf"self\.{attribute}\b.* = ", inspect.getsource(parent))


def test_the_launcher_and_the_ui_find_their_instance_methods():
    assert hasattr(DockerRunLauncher, "_instance")
    parameters = inspect.signature(DagsterInstance.optimize_for_webserver).parameters
    assert list(parameters) == ["self", "statement_timeout", "pool_recycle", "max_overflow"]


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("supervisor", {"dagster"}), ("launcher", {"dagster_webserver", "dagster_postgres", "graphql", "starlette"})],
)
def test_a_process_imports_no_more_than_it_needs(module, unwanted):
    code = f"import sys, subsched_dagster.runtime.{module}; print(*sys.modules)"
    assert unwanted & set(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()) == set()


@pytest.mark.parametrize("name", ["dagster", "dagster-webserver", "dagster-docker", "dagster-postgres"])
def test_the_range_ends_with_the_tested_minor_version(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["postgres"]])
    (allowed,) = [each.specifier for each in declared if each.name == name]
    pinned = Version(re.search(rf"(?m)^{name}==(\S+)", (ROOT / "constraints.txt").read_text())[1])
    assert Version(metadata.version(name)) == pinned
    assert allowed == f">={pinned},<{pinned.major}.{pinned.minor + 1}"
