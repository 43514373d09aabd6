"""`SubschedComponent`, in a copy of the example project and under Dagster's stock launcher."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from dagster import AssetKey, DagsterInstance, Definitions, RunsFilter, build_sensor_context, load_from_defs_folder
from dagster_graphql import DagsterGraphQLClient

from subsched_dagster import SubschedError
from subsched_dagster.defs.scope import Scope
from subsched_dagster.sandbox.tether import tethered
from tests.rig.site import WRITE_A_FILE, Site, free_port, git, is_alive, until

EXAMPLE = Path(__file__).parents[2] / "examples/component"
PROGRAMS = Path(sys.executable).parent
THEIR_OWN = """
import dagster as dg

class Warehouse(dg.ConfigurableIOManager):
    def handle_output(self, context, obj):
        raise AssertionError("a stage wrote to the team's warehouse")

    def load_input(self, context):
        raise AssertionError("a stage read the team's warehouse")

defs = dg.Definitions(
    assets=[dg.AssetSpec("capacity")],
    jobs=[dg.define_asset_job("theirs", "interpreter")],
    sensors=[dg.SensorDefinition(name="notifications", evaluation_fn=lambda: None)],
    resources={"io_manager": Warehouse()},
    executor=dg.multiprocess_executor,
)
"""
FROM_INSIDE = """{
awk '$2 == "/" { print substr($4, 1, 2) }' /proc/mounts
awk '/CapBnd|NoNewPrivs/ { print $2 }' /proc/self/status
echo "${TEAM_SECRET:-no-secret}"
test -e "%s" && echo store || echo no-store
} > seen.txt"""


class Team:
    def __init__(self, folder):
        self.root, self.storage = folder / "team", folder / "team-storage"
        self.defs = self.root / "team/defs"
        shutil.copytree(EXAMPLE, self.root)
        self.storage.mkdir()
        (self.storage / "dagster.yaml").write_text(
            "telemetry: {enabled: false}\nrun_queue: {dequeue_interval_seconds: 1}"
        )

    def name(self, *paths, folder="app"):
        kind = "subsched_dagster.SubschedComponent"
        (self.defs / folder).mkdir(exist_ok=True)
        documents = [{"type": kind, "attributes": {"settings": str(path)}} for path in paths]
        (self.defs / folder / "defs.yaml").write_text(yaml.safe_dump_all(documents))

    def load(self):
        loaded = load_from_defs_folder(path_within_project=self.root)
        Definitions.validate_loadable(loaded)
        assert AssetKey("interpreter") in loaded.resolve_all_asset_keys()
        return loaded

    @property
    def environment(self):
        return os.environ | {"DAGSTER_HOME": str(self.storage), "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}

    @contextmanager
    def serving(self, program, *arguments):
        with (
            DagsterInstance.from_config(str(self.storage)) as instance,
            tethered([str(PROGRAMS / program), *arguments], grace=20, cwd=self.root, env=self.environment),
        ):
            assert type(instance.run_launcher).__name__ == "DefaultRunLauncher"
            assert type(instance.run_coordinator).__name__ == "QueuedRunCoordinator"
            yield instance


@pytest.fixture
def team(tmp_path, monkeypatch):
    team = Team(tmp_path)
    monkeypatch.syspath_prepend(team.root)
    yield team
    for name in [name for name in sys.modules if name.split(".")[0] == "team"]:
        del sys.modules[name]


def sensor_names(loaded):
    return sorted(sensor.name for sensor in loaded.sensors)


def problem(loaded):
    (sensor,) = (sensor for sensor in loaded.sensors if "problem" in sensor.name)
    with pytest.raises(SubschedError) as raised:
        sensor(build_sensor_context())
    return str(raised.value)


def last_tick(instance, name):
    states = [state for state in instance.all_instigator_state() if state.instigator_name == name]
    ticks = [tick for state in states for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id)]
    return next((tick.skip_reason for tick in ticks if tick.skip_reason), "")


def test_the_example_delivers_once_allowed_and_its_ui_cancels(team):
    shutil.move(team.root / "app", team.root / "shipped")
    with Site(team.root) as site:
        shutil.copytree(team.root / "shipped", site.root, dirs_exist_ok=True)
        site.cli("run", "--manifest", site.root / "tasks.yaml", "--dry-run")
        with team.serving("dagster", "dev", "--port", str(port := free_port())) as instance:
            until(lambda: "no grant" in last_tick(instance, "app__dispatch"))
            assert instance.get_runs() == []
            site.cli("allow", "--allow-native", "--manifest", site.root / "tasks.yaml")
            until(lambda: site.status("shout") == "COMPLETE", timeout=240)
            assert site.delivered("shout.txt") == "HELLO"

            # Other gates, which nothing tells the code server about.
            site.configure(verification={"commands": ["true", "test -s file-a.txt"]})
            site.agent(f'[ $SUBSCHED_TASK = a ] || {{ echo $$ > "$OUT/pid"; sleep 600; }}; {WRITE_A_FILE}')
            site.cli("run", "--manifest", site.manifest("a"), "--allow-native")
            assert (site.delivered("file-a.txt"), site.home.dagster.exists()) == ("a", False)

            site.allow_tasks("slow")
            pid = site.hanging_agent()
            (run,) = instance.get_runs(RunsFilter(tags={"dagster/partition": "slow"}))
            DagsterGraphQLClient("127.0.0.1", port).terminate_run(run.run_id)
            until(lambda: site.status("slow") == "CANCELLED")
            assert not is_alive(pid)
            assert sorted(run.status.value for run in instance.get_runs()) == ["CANCELED", *["SUCCESS"] * 3]


def test_the_agent_runs_in_the_hardened_sandbox(contained, engine, team, monkeypatch):
    monkeypatch.setenv("TEAM_SECRET", "made-up")
    team.name(contained.root / "subsched.yaml")
    contained.configure(isolation={"run_worker": "host"})
    contained.contained_agent(FROM_INSIDE % contained.home.store)
    contained.allow_tasks("a")
    with team.serving("dagster-daemon", "run", "-m", "team.definitions"):
        until(lambda: contained.status("a") == "COMPLETE", timeout=240)
    assert contained.delivered("seen.txt").split() == ["ro", "0" * 16, "1", "no-secret", "no-store"]
    assert engine.leftovers() == []


def test_a_launch_from_the_asset_graph_works_under_the_teams_executor_and_io_manager(team, site):
    team.name(site.root / "subsched.yaml")
    (team.defs / "their_own.py").write_text(THEIR_OWN)
    site.allow_tasks("a")
    stages = "app/implementation,app/verification"
    argv = ["asset", "materialize", "-m", "team.definitions", "--select", stages, "--partition", "a"]
    with DagsterInstance.from_config(str(team.storage)) as instance:
        instance.add_dynamic_partitions("app__tasks", ["a"])
        subprocess.run([PROGRAMS / "dagster", *argv], cwd=team.root, env=team.environment, check=True)
        (run,) = instance.get_runs()
        assert sum(event.dagster_event_type == "STEP_WORKER_STARTED" for event in instance.all_logs(run.run_id)) == 2
    assert (site.calls("a"), site.tasks()["a"]["stage"]) == (["scripted"], "pull_request")


def test_several_components_share_what_is_shared_beside_the_teams_own(team, site, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Site(tmp_path, name="lib").configure(schedule={"cron": "0 22 * * *"})
    Site(tmp_path, name="unnamed").allow_tasks("a")
    (tmp_path / "link").symlink_to(site.root)
    team.name("missing/subsched.yaml", "../../../../app/subsched.yaml", "~/lib/subsched.yaml")
    team.name(tmp_path / "link/subsched.yaml", folder="twice")
    (team.defs / "their_own.py").write_text(THEIR_OWN)
    loaded = team.load()
    assert [name for name in sensor_names(loaded) if name.endswith(("dispatch", "resets", "notifications"))] == [
        *("app__dispatch", "lib__dispatch", "notifications"),
        *("subsched__capacity_resets", "subsched__notifications"),
    ]
    assert f"{team.defs}/app/missing/subsched.yaml" in problem(loaded)
    executors = {job.name: job.executor_def.name for job in loaded.resolve_all_job_defs()}
    assert {executors.pop(name) for name in ("theirs", "__ASSET_JOB")} == {"multiprocess"}
    assert {"app__pass", "app__cancel", "lib__open_window"} <= executors.keys()
    assert set(executors.values()) == {"in_process"}


def test_the_shared_sensors_leave_other_projects_alone(team, site, tmp_path):
    other = Site(tmp_path, name="other")
    team.name(site.root / "subsched.yaml", other.root / "subsched.yaml")
    team.load()
    for broken in (site, other):
        (broken.root / "subsched.yaml").write_text("nonsense: [")
    team.name(site.root / "subsched.yaml")
    said = team.load().resolve_sensor_def("subsched__notifications")(build_sensor_context()).skip_reason.skip_message
    assert said.startswith("app: ")
    assert str(other.root) not in said


def test_loading_grants_nothing_and_changes_no_known_project(team, site):
    team.name(site.root / "subsched.yaml")
    team.load()
    with site.project.store.read() as ledger:
        assert not ledger.grants()
    site.allow_tasks("a")
    git(site.root, "config", "user.name", "Someone Else")
    with site.project.store.write() as ledger:  # a load that wrote would wait for this
        before = ledger.projects()
        assert "app__dispatch" in sensor_names(team.load())
    with site.project.store.read() as ledger:
        assert ledger.projects() == before


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ("nowhere/subsched.yaml", "there is no such file"),
        ("~nobody-at-all/subsched.yaml", "there is no such file"),
        ("../../../../app", "must name a checkout's subsched.yaml"),
        ("{{ context.project_root }}/app/subsched.yaml", "is not the top of a git checkout"),
    ],
)
def test_a_wrong_path_is_reported_and_registers_nothing(team, site, named, cause):
    team.name(named)
    loaded = team.load()
    assert cause in problem(loaded)
    assert "app__dispatch" not in sensor_names(loaded)
    assert [state.root for state in Scope().projects(site.project.store)] == [site.root]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda root: (root / "subsched.yaml").write_text("isolation: {backend: hots}"), "isolation.backend"),
        (lambda root: (root / "subsched.yaml").unlink(), "there is no such file"),
        (lambda root: root.rename(root.with_name("moved")), "there is no such file"),
    ],
)
def test_a_spoilt_checkout_is_reported_and_keeps_its_definitions(team, site, spoil, cause):
    team.name(site.root / "subsched.yaml")
    team.load()
    spoil(site.root)
    loaded = team.load()
    assert cause in problem(loaded)
    assert "app__dispatch" in sensor_names(loaded)


def test_an_unusable_home_leaves_the_teams_definitions_up(team, monkeypatch):
    monkeypatch.setenv("SUBSCHED_HOME", str(team.root / "pyproject.toml/home"))
    assert "as SUBSCHED_HOME" in problem(team.load())
