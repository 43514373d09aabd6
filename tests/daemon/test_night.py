"""A night without anyone's help, under the real daemon."""

from datetime import UTC, datetime, timedelta

from dagster import AssetKey, DagsterInstance, build_sensor_context

from subsched_dagster import definitions
from tests.rig.model import bash, text
from tests.rig.quota import HOUR, claude_limit, claude_use, codex_limit, codex_use, is_codex, serve_codex_usage, soon
from tests.rig.site import CONSENT, WRITE_A_FILE, is_alive, until


def materializations(site, *path):
    with DagsterInstance.from_config(str(site.home.dagster)) as instance:
        records = instance.fetch_materializations(AssetKey(path), limit=99, ascending=True).records
        return [
            {name: each.value for name, each in record.asset_materialization.metadata.items()} for record in records
        ]


def bring_reset_near(site, agent, stated):
    """Move the reset that the provider has stated to a moment from now, and return that."""
    with site.project.store.write() as ledger:
        capacity, near = ledger.capacity(agent), ledger.now + timedelta(seconds=2)
        cooldown, reading = capacity.cooldowns[""], capacity.reading
        assert cooldown.until == stated
        windows = tuple(each.but(resets_at=near) if each.resets_at == stated else each for each in reading.windows)
        ledger.put_capacity(
            capacity.but(cooldowns={"": cooldown.but(until=near)}, reading=reading.but(windows=windows))
        )
    return near


def test_claude_fails_over_to_codex_and_resumes_at_its_reset(boxed, model, monkeypatch):
    stated_reset = soon(HOUR)

    def script(request):
        first = "Task #1" in request.prompt
        if is_codex(request) and first:
            return text("Done.") if request.turn else bash("echo codex >> one.txt", headers=codex_use())
        if is_codex(request):
            return codex_limit(soon(2 * HOUR)) if request.turn else bash("echo codex >> two.txt")
        if first and request.turn:
            return claude_limit(stated_reset)
        if not first:  # dispatch goes by the clock, so the run could end before the sensor's next tick
            until(lambda: boxed.events("capacity_reset"))
        step = text("Done.") if request.turn else bash(f"echo claude >> {'one' if first else 'two'}.txt")
        return step | {"headers": claude_use()}

    model.script(script)
    serve_codex_usage(model, 50)
    boxed.log_in_to_codex()
    monkeypatch.setenv("HOME", str(boxed.folder))  # `isolation setup` writes the auth folders like this
    auth = {"claude": "~/auth-claude", "codex": "~/auth-codex"}
    boxed.configure(agents={"codex": {"priority": 90}}, isolation={"auth": auth})
    github = boxed.github
    github.add_issue("One")
    github.add_issue("Two")
    run = boxed.start("run", *CONSENT, "--watch")
    until(lambda: len(boxed.events("agent_unavailable")) == 2, timeout=400)
    until(lambda: 100.0 in [facts.get("claude five-hour %") for facts in materializations(boxed, "capacity")])
    reset = bring_reset_near(boxed, "claude", datetime.fromtimestamp(stated_reset, UTC))
    assert run.wait(240) == 0

    assert github.read("subsched/issue-1", "one.txt") == "claude\ncodex\n"
    assert github.read("subsched/issue-2", "two.txt") == "codex\nclaude\n"
    assert [event.message for event in boxed.events("agent_call")] == [
        *("claude: unavailable", "codex: pass", "codex: unavailable", "claude: pass")
    ]
    assert "written by the scheduler" in next(call.prompt for call in model.calls if is_codex(call))
    assert reset <= boxed.events("dispatched")[-1].at <= reset + timedelta(seconds=15)
    assert boxed.events("capacity_reset")

    # A reading from the run's last seconds is left for the next daemon's first tick.
    (plot,) = definitions.pipeline().resolve_sensor_def("capacity_resets")(build_sensor_context()).asset_events
    assert plot.metadata["claude five-hour %"].value == 12.0


def test_a_schedule_opens_the_window_keeps_the_machine_awake_and_reports(site, monkeypatch):
    for name in ("caffeinate", "systemd-inhibit"):
        (site.scratch / name).write_text(f"#!/bin/sh\necho $$ > {site.scratch}/inhibitor; exec sleep 600\n")
        (site.scratch / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(site.scratch), prepend=":")
    site.agent(f'until [ -s "$OUT/inhibitor" ]; do sleep 0.2; done; {WRITE_A_FILE}')
    site.configure(schedule={"cron": "0 0 1 1 *", "timezone": "UTC", "window": "1s"})
    site.allow_tasks("a")
    service = site.start("serve", "--only", "daemon")
    until((site.home.daemon / "pipeline.sock").exists)
    assert "the window opens at" in site.reason("a")

    # This reloads the definitions. The window is always open, and at each full minute one ends and the next begins.
    site.configure(schedule={"cron": "* * * * *", "window": "1m"})
    until(lambda: site.status("a") == "COMPLETE" and site.events("window_opened"), timeout=200)
    until(lambda: not is_alive(int((site.scratch / "inhibitor").read_text())))
    until(lambda: any("## Quota used" in facts["report"] for facts in materializations(site, "app", "morning_report")))
    service.terminate()
    assert service.wait(60) == 0
