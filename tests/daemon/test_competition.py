"""The example manifest, a killed competition, and a choice made in the browser."""

import os
import signal
from pathlib import Path

from playwright.sync_api import expect

from tests.rig.site import free_port, is_alive, until
from tests.rig.ui import launch_job

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_example_shows_a_fallback_an_optional_task_and_a_competition(site):
    site.cli("run", "--config", EXAMPLES / "host.yaml", "--manifest", EXAMPLES / "recovery.yaml", "--allow-native")
    assert site.delivered("report.txt") == "The highest price is 12."
    assert [site.status(key) for key in ("download-prices", "draw-chart")] == ["FAILED", "SKIPPED"]


def test_the_ui_compares_the_candidates_and_takes_the_choice(site, page):
    site.agent('echo "<b>made by slot $SUBSCHED_SLOT</b>" > a.txt')
    manifest, port = site.manifest({"id": "a", "competitive": True, "winner_selection": "human"}), free_port()
    site.start("up", "--manifest", manifest, "--allow-native", "--port", port)
    until(lambda: site.status("a") == "NEEDS_HUMAN" and not site.worker_pids)
    page.goto(f"http://127.0.0.1:{port}/assets/app/competition?view=partitions&partition=a")
    row = page.locator("tr tr", has_text="+<b>made by slot 1</b>").first
    expect(row).to_contain_text("+<b>made by slot 2</b>", timeout=60_000)
    expect(page.get_by_text("1 of 1 gate commands pass")).to_have_count(2)
    launch_job(page, port, "pick", task="a", slot=2)
    until(lambda: site.status("a") == "COMPLETE")
    assert "slot 2" in site.delivered("a.txt")


def test_a_killed_competition_resumes_with_its_open_slots_alone(site):
    site.agent('echo $CALL >> work.txt; if [ $CALL = 2 ]; then echo $$ > "$OUT/pid"; sleep 600; fi')
    site.configure(verification={"commands": ["grep -q 3 work.txt"]})
    run = site.start("run", "--manifest", site.manifest({"id": "a", "competitive": True}), "--allow-native")
    agent = site.hanging_agent()
    os.kill(*site.worker_pids, signal.SIGKILL)
    assert run.wait(120) == 0
    assert (site.delivered("work.txt"), len(site.calls("a")), is_alive(agent)) == ("2\n3", 3, False)
