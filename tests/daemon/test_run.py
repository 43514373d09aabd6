"""The real daemon, with the host backend."""

import os
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dagster import DagsterInstance

from tests.rig.scripts import WORK_THEN_HANG
from tests.rig.site import CONSENT, WRITE_A_FILE, Site, is_alive, until


def runs(site):
    with DagsterInstance.from_config(str(site.home.dagster)) as instance:
        return [run.status.value for run in instance.get_runs()]


def test_d4_cancel_stops_the_agent_opens_nothing_and_keeps_the_work(hub, github):
    hub.agent(WORK_THEN_HANG)
    github.add_issue("A task")
    run = hub.start("run", *CONSENT)
    agent = hub.hanging_agent()
    hub.cli("cancel", 1)
    until(lambda: not is_alive(agent), timeout=10)
    assert run.wait(60) == 0
    assert (hub.status(1), github.pulls) == ("CANCELLED", {})
    assert Path(hub.cli("checkout", 1).out.strip(), "work.txt").read_text() == "1\n"
    assert hub.daemon_pid is None
    assert runs(hub) == ["CANCELED"]


def test_d1_a_kill_between_opening_the_pull_request_and_storing_it(hub, github):
    github.add_issue("A task")
    github.on("POST /repos/acme/app/pulls", lambda: os.kill(*hub.worker_pids, signal.SIGKILL))
    assert "pull request open" in hub.cli("run", *CONSENT).out
    assert (hub.status(1), len(github.pulls), len(hub.calls(1))) == ("READY_FOR_REVIEW", 1, 1)
    assert runs(hub) == ["SUCCESS", "FAILURE"]


def test_ctrl_c_stops_the_work_with_130_and_the_next_run_resumes_it(site):
    site.agent(WORK_THEN_HANG)
    command = ["run", "--manifest", site.manifest("a"), "--allow-native"]
    run = site.start(*command)
    agent = site.hanging_agent()
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    assert "Traceback" not in run.output()
    assert (is_alive(agent), site.daemon_pid, site.status("a")) == (False, None, "READY")
    site.cli(*command)
    assert site.delivered("work.txt") == "1\n2"


def test_a_second_repository_borrows_the_running_daemon(site, tmp_path):
    site.agent(WORK_THEN_HANG)
    first = site.start("run", "--manifest", site.manifest("a"), "--allow-native")
    site.hanging_agent()
    daemon, other = site.daemon_pid, Site(tmp_path, name="lib")
    other.cli("run", "--manifest", other.manifest("b"), "--allow-native")
    assert other.status("b") == "COMPLETE"
    assert (site.daemon_pid, site.status("a"), first.poll()) == (daemon, "IN_PROGRESS", None)


def test_run_returns_at_a_limit_and_watch_waits_for_its_reset(site):
    limit = """echo "{\\"result\\": \\"capacity\\", \\"reset_at\\": \\"$(cat "$OUT/reset")\\"}\""""
    site.agent(f"if [ $CALL = 1 ]; then {limit}; else {WRITE_A_FILE}; fi")
    (site.scratch / "reset").write_text((datetime.now(UTC) + timedelta(hours=1)).isoformat())
    command = ["run", "--manifest", site.manifest("a"), "--allow-native"]
    assert "WAITING_CAPACITY" in site.cli(*command).out
    assert "WAITING_CAPACITY" in site.cli(*command, "--watch", "--watch-timeout-seconds", 1).out
    with site.project.store.write() as ledger:  # brings the reset near, where a test can wait for it
        capacity = ledger.capacity("scripted")
        ledger.put_capacity(
            capacity.but(cooldowns={"": capacity.cooldowns[""].but(until=ledger.now + timedelta(seconds=4))})
        )
    site.cli(*command, "--watch")
    assert site.status("a") == "COMPLETE"
