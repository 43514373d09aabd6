"""`HardenedDockerRunLauncher`, on a real engine."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from dagster import AssetKey, DagsterInstance
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.launcher.base import LaunchRunContext
from dagster._core.origin import JobPythonOrigin, RepositoryPythonOrigin
from dagster_docker import DockerRunLauncher

from subsched_dagster import definitions
from subsched_dagster.runtime import worker_image
from subsched_dagster.runtime.cleanup import reclaim
from tests.rig.model import bash, text
from tests.rig.site import CLAUDE_TOKEN, CONSENT, until

ROOT = Path(__file__).parents[2]
WEAKENING = {"docker": {"container_kwargs": {"privileged": True, "read_only": False}, "env_vars": ["PLANTED=1"]}}
FROM_INSIDE = """
awk '$2 == "/" { print substr($4, 1, 2) }' /proc/mounts
awk '/CapBnd|NoNewPrivs/ { print $2 }' /proc/self/status
"""


def work_file(site, key):
    path = site.home.project("app") / "workspaces" / key / "1/work.txt"
    return path.read_text() if path.exists() else ""


@pytest.fixture
def instance(contained, monkeypatch):
    for name in ("SSL_CERT_FILE", "GIT_SSL_CAINFO"):  # each would be one more mount
        monkeypatch.delenv(name, raising=False)
    contained.home.dagster.mkdir()
    shutil.copy(ROOT / "dagster.yaml", contained.home.dagster)
    with DagsterInstance.from_config(str(contained.home.dagster)) as instance:
        yield instance


def launch(instance, engine, key):
    """As a code location and a user would who want a weaker container."""
    instance.add_dynamic_partitions("app__tasks", [key])
    pointer = ModuleCodePointer("subsched_dagster.definitions", "pipeline", None)
    origin = RepositoryPythonOrigin("/no/python", pointer, engine.image, ["/no/dagster"], WEAKENING)
    run = instance.create_run_for_job(
        definitions.pipeline().resolve_job_def("app__pass"),
        asset_selection={AssetKey(["app", "implementation"])},
        tags={"dagster/partition": key, "docker/image": engine.image, "docker/container_id": "other"},
        job_code_origin=JobPythonOrigin("app__pass", origin),
    )
    instance.run_launcher.launch_run(LaunchRunContext(run, None))
    return run


def test_nothing_weakens_the_worker_and_a_cancel_in_the_ui_leaves_nothing(contained, engine, instance):
    contained.contained_agent("echo work > work.txt; sleep 600")
    contained.allow_tasks("a")
    run = launch(instance, engine, "a")
    assert DockerRunLauncher().get_container_context(run).container_kwargs["privileged"]  # the control
    until(lambda: work_file(contained, "a"))
    (worker,) = engine.running("subsched.worker")
    assert worker.exec_run(["sh", "-c", FROM_INSIDE]).output.split() == [b"ro", b"0" * 16, b"1"]
    assert worker.attrs["Image"] == worker_image.find(engine.client)
    assert "PLANTED=1" not in worker.attrs["Config"]["Env"]
    assert worker.attrs["HostConfig"]["NetworkMode"] == "none"
    home, root = contained.home, contained.root
    assert {Path(mount["Source"]): mount["RW"] for mount in worker.attrs["Mounts"]} == {
        **dict.fromkeys([home.store.parent, home.dagster, home.project("app"), root / ".git"], True),
        worker_image.engine_socket(): True,
        root / "subsched.yaml": False,
    }
    assert instance.run_launcher.check_run_worker_health(run).status.value == "RUNNING"

    assert instance.run_launcher.terminate(run.run_id)
    until(lambda: reclaim(contained.project, instance) or not contained.project.task("a").claim)
    assert instance.get_run_by_id(run.run_id).status.value == "CANCELED"
    assert (contained.status("a"), work_file(contained, "a"), engine.leftovers()) == ("CANCELLED", "work\n", [])


def test_a_worker_that_dies_while_starting_says_why(contained, engine, instance):
    contained.allow_tasks("a")
    with (contained.home.dagster / "dagster.yaml").open("a") as settings:
        settings.write(f"storage: {{sqlite: {{base_dir: {contained.home.path}/not-mounted}}}}\n")
    with DagsterInstance.from_config(str(contained.home.dagster)) as instance:
        run, health = launch(instance, engine, "a"), instance.run_launcher.check_run_worker_health
        until(lambda: health(run).status.value == "FAILED")
        assert "exited with 1" in health(run).msg
        assert "not found for run execution" in health(run).msg


def test_an_engine_that_is_down_delays_the_task(contained, engine, instance, monkeypatch):
    contained.allow_tasks("a")
    contained.reserve()
    monkeypatch.setenv("DOCKER_HOST", f"unix://{contained.scratch}/gone")
    launch(instance, engine, "a")
    assert contained.status("a") == "READY"
    assert "Docker does not answer" in contained.events("outage")[0].message
    assert contained.project.task("a").counters.interruptions == 0


def test_four_sandboxes_run_at_once_show_no_secret_and_leave_nothing(boxed, engine, model):
    wait = "echo $SUBSCHED_TASK > work.txt; mv work.txt work-$SUBSCHED_TASK; until [ -e .ai/go ]; do sleep 0.5; done"
    model.script(lambda request: text("Done.") if request.turn else bash(wait))
    boxed.configure(execution={"concurrency": 4})
    keys = [str(boxed.github.add_issue("A task")) for _ in range(4)]
    run = boxed.start("run", *CONSENT)
    workspaces = boxed.home.project("app") / "workspaces"
    until(lambda: len(list(workspaces.glob("*/1/work-*"))) == 4, timeout=240)
    assert (len(engine.running("subsched.sandbox")), len(engine.running("subsched.worker"))) == (4, 4)
    shown = str([container.attrs for container in engine.client.containers.list()])
    shown += subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
    assert "--strict-mcp-config" in shown
    for key in keys:
        (workspaces / key / "1/.ai/go").touch()
    assert run.wait(240) == 0
    assert boxed.statuses() == dict.fromkeys(keys, "READY_FOR_REVIEW")
    assert (engine.leftovers(), engine.client.volumes.list()) == ([], [])
    shown += str([path.read_bytes() for path in boxed.home.path.rglob("*") if path.is_file()])
    assert CLAUDE_TOKEN not in shown
    assert boxed.github.token not in shown


def test_d5_a_sandbox_that_outlives_daemon_and_worker_is_removed_before_the_retry(contained, engine):
    contained.contained_agent(
        "if [ -e work.txt ]; then cp work.txt before; sleep 2; cmp work.txt before && echo alone > result.txt;"
        "else while :; do echo more >> work.txt; sleep 0.2; done; fi"
    )
    command = ["run", "--manifest", contained.manifest("a"), "--allow-native"]
    first = contained.start(*command)
    until(lambda: work_file(contained, "a"))
    first.kill()
    os.kill(contained.daemon_pid, signal.SIGKILL)
    engine.running("subsched.worker")[0].kill()
    size = len(work_file(contained, "a"))
    until(lambda: len(work_file(contained, "a")) > size)  # the control: it does live on
    contained.cli(*command)
    assert contained.delivered("result.txt") == "alone"
    assert "more" in contained.delivered("work.txt")
    until(lambda: engine.leftovers() == [])
