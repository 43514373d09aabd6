"""From the browser alone."""

import re

from dagster import DagsterInstance
from playwright.sync_api import expect

from subsched_dagster.runtime.internals import BulkActionStatus
from tests.rig.scripts import ask
from tests.rig.site import CONSENT, WRITE_A_FILE, free_port, until
from tests.rig.ui import launch_job


def test_a_person_queues_backfills_launches_and_resolves(hub, github, page):
    hub.agent(f"if [ $SUBSCHED_TASK$CALL = 11 ]; then {ask()}; else {WRITE_A_FILE}; fi")
    # Outside the window nothing starts unless it is launched by hand.
    hub.configure(schedule={"cron": "0 0 29 2 *", "window": "1m"}, execution={"concurrency": 2})
    hub.cli("allow", *CONSENT, "--issues", "all-open")
    dashboard = hub.start("dashboard", "--no-browser", "--port", port := free_port())
    for number in range(1, 5):
        github.add_issue(f"Task {number}", labels=(), blocked_by=[2] * (number == 3))
    until(lambda: str(port) in dashboard.output())

    launch_job(page, port, "queue", issues="issues 1-4")
    expect(page.get_by_text("#4 is READY")).to_be_visible(timeout=120_000)
    with DagsterInstance.from_config(str(hub.home.dagster)) as instance:  # the dialog lists them only as it opens
        until(lambda: len(instance.get_dynamic_partitions("app__tasks")) == 4)

    def materialize(*keys):
        page.goto(f"http://127.0.0.1:{port}/locations/pipeline/jobs/app__pass")
        page.get_by_role("button", name=re.compile("Materialize all")).click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_text("Select a partition or create one").click()
        for key in keys:
            page.get_by_role("menu").get_by_text(key, exact=True).first.click()
        dialog.get_by_text("Launch runs to materialize").click()
        dialog.get_by_role("button", name=re.compile("^Launch (1 run|backfill)")).click()
        expect(dialog).to_be_hidden(timeout=60_000)  # leaving the page sooner would drop the request

    materialize("2", "3")  # first, because Dagster looks for backfills only every 30 s
    materialize("1")
    until(lambda: hub.status(1) == "NEEDS_HUMAN")
    launch_job(page, port, "resolve", task=1, note="Green")
    until(lambda: hub.status(1) == "READY_FOR_REVIEW")
    assert "Green" in hub.prompt(1, 2)

    until(lambda: hub.status(2) == "READY_FOR_REVIEW" and hub.project.task("3").requested)
    assert hub.status(3) == "WAITING_DEPENDENCY"
    assert hub.calls(4) == []

    with DagsterInstance.from_config(str(hub.home.dagster)) as instance:
        (backfill,) = instance.get_backfills()
        until(lambda: all(run.is_finished for run in instance.get_runs()))
        # What the daemon does at each look, once the backfill's own runs have ended.
        instance.update_backfill(finished := backfill.with_status(BulkActionStatus.COMPLETED_FAILED))
        assert instance.get_backfill(backfill.backfill_id).status is BulkActionStatus.REQUESTED
        github.merge(hub.tasks()["2"]["pr"])
        hub.poll()
        until(lambda: hub.status(3) == "READY_FOR_REVIEW")
        instance.update_backfill(finished)
        assert instance.get_backfill(backfill.backfill_id).status is BulkActionStatus.COMPLETED_SUCCESS

    page.goto(f"http://127.0.0.1:{port}/locations/pipeline/sensors/app__dispatch")
    page.get_by_role("checkbox", checked=True).first.dispatch_event("click")
    until(lambda: hub.project.situation().project.stopped_sensors)
    page.goto(f"http://127.0.0.1:{port}/board/")
    expect(page.locator(".banner", has_text="dispatch is turned off")).to_be_visible(timeout=60_000)
