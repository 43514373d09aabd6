"""The real daemon, with the store and Dagster's storage in PostgreSQL."""

import json
import signal
import subprocess
import urllib.request

import pytest

from tests.rig.model import bash, text
from tests.rig.postgres import PASSWORD, Postgres, query
from tests.rig.site import CONSENT, free_port, is_alive, until

TERMINATE = 'mutation { terminateRun(runId: "%s") { __typename } }'


def test_an_issue_becomes_a_pull_request_under_the_launcher_and_no_password_shows(boxed, engine, model, monkeypatch):
    wait = "echo work > work.txt; until [ -e .ai/go ]; do sleep 0.5; done"
    model.script(lambda request: text("Done.") if request.turn else bash(wait))
    with Postgres(engine.address) as server:
        monkeypatch.setenv("SUBSCHED_DATABASE_URL", url := server.new_database())
        boxed.github.add_issue("A task")
        settings = (boxed.root / "subsched.yaml").rename(boxed.scratch / "team.yaml")  # so the worker has no checkout
        run = boxed.start("run", *CONSENT, "--config", settings)
        workspace = boxed.home.project("app") / "workspaces/1/1"
        until((workspace / "work.txt").exists, timeout=240)
        assert len(engine.running("subsched.worker")) == 1
        shown = str([container.attrs for container in engine.client.containers.list()])
        shown += subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
        assert "SUBSCHED_DAGSTER_URL" in shown
        (workspace / ".ai/go").touch()
        assert run.wait(240) == 0
        assert (boxed.statuses(), len(boxed.github.pulls)) == ({"1": "READY_FOR_REVIEW"}, 1)
        assert query(url, "SELECT status FROM subsched_runs.runs") == [("SUCCESS",)]
        shown += str(query(url, "SELECT event FROM subsched_runs.event_logs"))
    assert [path.parent.name for path in boxed.home.path.rglob("*.db")] == ["backups"] * 2
    shown += str([path.read_bytes() for path in boxed.home.path.rglob("*") if path.is_file()])
    assert "p%40ss" not in shown
    assert "p@ss" not in shown


def test_a_worker_without_a_network_uses_a_socket_and_a_password_that_the_url_lacks(contained, monkeypatch):
    with Postgres() as server:
        name = server.new_database().rpartition("/")[2]
        monkeypatch.setenv("SUBSCHED_DATABASE_URL", f"postgresql:///{name}?host={server.folder}&port={server.port}")
        monkeypatch.setenv("PGUSER", "team")
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        contained.cli("run", "--manifest", contained.manifest("a"), "--allow-native")
        assert contained.delivered("file-a.txt") == "a"
        assert query(server.url(name), "SELECT count(*) FROM subsched_runs.run_tags WHERE key = 'dagster/image'") == [
            (1,)
        ]


@pytest.fixture
def server(monkeypatch):
    with Postgres() as server:
        monkeypatch.setenv("SUBSCHED_DATABASE_URL", server.new_database())
        yield server


def test_a_service_outlasts_its_database_and_takes_a_cancel_from_the_ui(server, site):
    site.agent(
        'echo $CALL >> work-$SUBSCHED_TASK; echo $$ > "$OUT/$SUBSCHED_TASK.pid"\n'
        'until [ -e "$OUT/$SUBSCHED_TASK.go" ]; do echo waiting; sleep 0.5; done'
    )
    site.allow_tasks("a", {"id": "b", "depends_on": ["a"]})
    service = site.start("serve", "--port", port := free_port())
    until(lambda: "The UI is at" in service.output())
    watcher = site.start("run", "--manifest", site.folder / "app-tasks.json", "--allow-native")
    dashboard = site.start("dashboard", "--no-browser", "--port", free_port())
    until(lambda: (site.scratch / "a.pid").exists() and "The UI is at" in dashboard.output())
    server.stop()
    until(lambda: all("cannot reach the store" in each.output() for each in (service, watcher, dashboard)))
    (site.scratch / "a.go").touch()
    server.start()
    until((site.scratch / "b.pid").exists)
    assert site.delivered("work-a").startswith("1")
    dashboard.send_signal(signal.SIGINT)
    assert dashboard.wait(60) == 0

    body = json.dumps({"query": TERMINATE % site.project.task("b").claim.run_id}).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as reply:
        assert "TerminateRunSuccess" in reply.read().decode()
    assert watcher.wait(120) == 0
    assert site.statuses() == {"a": "COMPLETE", "b": "CANCELLED"}
    assert not is_alive((site.scratch / "b.pid").read_text().strip())
    site.cli("maintenance")

    service.send_signal(signal.SIGTERM)
    assert service.wait(60) == 0
    assert site.daemon_pid is None
