import json
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.request import urlopen

import pytest
import time_machine

from subsched_dagster.glance import Glance
from subsched_dagster.operations import control
from subsched_dagster.runtime.switches import put_stopped_sensors
from subsched_dagster.views.logs import log_lines
from subsched_dagster.views.status import status
from tests.rig.site import STANDARD, WRITE_A_FILE, free_port, until

HOSTILE = "\x1b]0;owned\x07\x1b[31m[bold red]Title[/]"


def explained(site, key):
    return json.loads(site.cli("explain", key, "--json").out)


def test_explain_names_every_obstacle_and_what_lifts_it(site):
    manifest = site.manifest(
        "a", {"id": "b", "depends_on": ["a"]}, "c", *({"id": x, "depends_on": [y]} for x, y in ("xy", "yx"))
    )
    site.cli("run", "--dry-run", "--manifest", manifest)
    assert [explained(site, "a")[key] for key in ("dispatchable", "selected_provider", "reason_codes")] == [
        True,
        "scripted",
        ["NO_GRANT"],
    ]
    site.cli("pause")
    assert explained(site, "a")["dispatchable"] is False
    assert explained(site, "a")["reason_codes"] == ["PAUSED", "NO_GRANT"]
    assert "To do: Run `subsched resume`." in site.cli("explain", "a").out
    site.cli("resume")
    site.allow("--manifest", manifest)
    codes = {key: explained(site, key)["reason_codes"] for key in "abcx"}
    assert codes == {"a": [], "b": ["UNFINISHED_DEPENDENCY"], "c": ["NO_SLOT"], "x": ["DEPENDENCY_CYCLE"]}
    site.reserve()
    assert explained(site, "a")["reason_codes"] == ["IN_PROGRESS"]
    site.launch("a", *STANDARD)
    site.cli("cancel", "c")
    site.agent("""echo '{"result": "capacity"}'""")
    site.drain()
    codes = {key: explained(site, key)["reason_codes"] for key in "abc"}
    assert codes == {"a": ["COMPLETE"], "b": ["CAPACITY_COOLDOWN"], "c": ["CANCELLED"]}
    assert explained(site, "c")["operator_actions"] == ["`subsched uncancel c` queues it again"]
    assert "issues labelled ai-ready" in site.cli("explain", 9, code=1).err
    assert "no task" in site.cli("explain", "nope", code=1).err
    assert "No such file" in site.cli("explain", "a", "--config", "nope.yaml", code=1).err


def test_explain_looks_past_a_missing_grant_to_what_would_hold_the_task_next(site):
    site.cli("run", "--dry-run", "--manifest", site.manifest("a", "b"))
    site.allow_tasks("a")
    site.reserve()
    found = explained(site, "b")
    assert found["reason_codes"] == ["NO_GRANT", "NO_SLOT"]
    assert not found["dispatchable"]
    site.cli("pause")
    assert explained(site, "b")["reason_codes"] == ["PAUSED", "NO_GRANT", "NO_SLOT"]


def test_logs_show_the_transcript_and_the_gate_in_order_and_as_text(site):
    site.agent(rf"printf 'thinking \033[2Jhard\n'; {WRITE_A_FILE}")
    site.configure(verification={"commands": [r"printf 'gate \033[31m[bold]says'"]})
    site.allow_tasks("a")
    assert "has no log" in site.cli("logs", "a", code=1).err
    with ThreadPoolExecutor() as pool:
        followed = pool.submit(lambda: [line.text for line in log_lines(site.project, "a", follow=True)])
        site.drain()
    shown = site.cli("logs", "a").out
    assert "\x1b" not in shown
    assert shown.index("thinking hard") < shown.index("==> 0001-verification") < shown.index("gate [bold]says")
    assert followed.result() == [json.loads(line)["text"] for line in site.cli("logs", "a", "--json").out.splitlines()]


def test_an_issues_title_stays_text_in_every_view(hub, github):
    github.add_issue(HOSTILE)
    hub.allow()
    for command in (
        ["status"],
        ["status"],
        ["status", "-v"],
        ["status", "--json"],
        ["explain", 1],
        ["run", "--dry-run"],
    ):
        shown = hub.cli(*command).out
        assert "[bold red]Title[/]" in shown
        assert not {"\x1b", "\x07"} & set(shown)


def kept(site):
    return Glance(site.home, site.root).recall()


@pytest.mark.parametrize(
    "change",
    [
        lambda site: control.pause(site.project),
        lambda site: control.cancel(site.project, "a"),
        lambda site: site.cli("allow", "--revoke"),
        lambda site: site.cli("capacity", "clear", "scripted"),
        lambda site: site.configure(execution={"concurrency": 2}),
        lambda site: site.reserve(),
    ],
)
def test_a_kept_status_is_the_same_report_and_no_change_is_hidden_by_it(site, change):
    site.allow_tasks("a", "b")
    fresh = json.loads(site.cli("status", "--json").out)
    assert kept(site) | {"estimated_completion_at": None} == fresh | {"estimated_completion_at": None}
    change(site)
    assert kept(site) is None


def test_a_report_under_other_settings_is_not_kept(site):
    site.allow_tasks("a")
    (other := site.folder / "other.yaml").write_text("agents: {other: {command: [tool]}}")
    project = site.project
    assert status(replace(project, checkout=project.checkout.but(settings_path=other))).capacities[0].agent == "other"
    assert "other" not in site.cli("status").out


def test_a_kept_status_ends_when_a_rest_does(site):
    reset = datetime.now(UTC) + timedelta(hours=1)
    site.agent(f"""echo '{{"result": "capacity", "reset_at": "{reset.isoformat()}"}}'""")
    site.allow_tasks("a")
    site.drain()
    site.cli("allow", "--revoke")
    assert "COOLDOWN_SESSION" in site.cli("status").out
    with time_machine.travel(reset + timedelta(seconds=1)):
        assert "scripted: AVAILABLE" in site.cli("status").out


def test_rediscovery_works_again_on_an_issue_whose_pull_request_was_merged_long_ago(hub, github, monkeypatch):
    github.add_issue("A task")
    hub.agent("echo $CALL >> work.txt")
    hub.allow()
    hub.drain()
    github.merge(2)
    for home, flags, expected in (("second", [], "COMPLETE"), ("third", ["--allow-rediscovery"], "READY_FOR_REVIEW")):
        monkeypatch.setenv("SUBSCHED_HOME", str(hub.folder / home))
        hub.home = hub.home.locate()
        hub.cli("run", "--dry-run", *flags)
        hub.allow()
        assert hub.drain() == {"1": expected}
    github.merge(3)
    hub.poll()
    assert hub.status(1) == "COMPLETE"
    assert github.read("main", "work.txt") == "1\n2\n"


@pytest.mark.usefixtures("daemon")
def test_the_dashboard_serves_the_ui_and_grants_nothing(site):
    site.cli("run", "--dry-run", "--manifest", site.manifest("a"))
    dashboard = site.start("dashboard", "--no-browser", "--port", port := free_port())
    until(lambda: str(port) in dashboard.output())
    with urlopen(f"http://127.0.0.1:{port}/server_info") as reply:
        assert "dagster_version" in json.load(reply)
    assert "no grant" in site.reason("a")
    dashboard.send_signal(signal.SIGINT)
    assert dashboard.wait(60) == 0
    assert site.daemon_pid is None


def test_explain_says_that_dispatch_is_off(site):
    site.allow_tasks("a", "b")
    put_stopped_sensors(site.project.store, "app", ("dispatch",))
    for key in "ab":
        assert json.loads(site.cli("explain", key, "--json").out)["reason_codes"] == ["DISPATCH_OFF"]
