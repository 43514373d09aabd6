"""A night without anyone's help, under the real daemon."""

import signal
from datetime import UTC, datetime, timedelta

from dagster import AssetKey, DagsterInstance

from tests.rig.model import bash, text
from tests.rig.quota import HOUR, claude_limit, claude_use, codex_limit, codex_use, is_codex, serve_codex_usage, soon
from tests.rig.site import CONSENT, WRITE_A_FILE, free_port, is_alive, until

REST_SECONDS = 55


def materializations(site, *path):
    with DagsterInstance.from_config(str(site.home.dagster)) as instance:
        records = instance.fetch_materializations(AssetKey(path), limit=99, ascending=True).records
        return [
            {name: each.value for name, each in record.asset_materialization.metadata.items()} for record in records
        ]


def test_claude_fails_over_to_codex_and_resumes_at_its_reset(boxed, model, monkeypatch):
    resets, resumed = [], []

    def script(request):
        first = "Task #1" in request.prompt
        if is_codex(request) and first:
            return text("Done.") if request.turn else bash("echo codex >> one.txt", headers=codex_use())
        if is_codex(request):
            return codex_limit(soon(2 * HOUR)) if request.turn else bash("echo codex >> two.txt")
        if first and request.turn:
            resets.append(soon(REST_SECONDS))
            return claude_limit(resets[0])
        resumed.append(soon(0))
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
    assert run.wait(400) == 0

    assert github.read("subsched/issue-1", "one.txt") == "claude\ncodex\n"
    assert github.read("subsched/issue-2", "two.txt") == "codex\nclaude\n"
    assert [event.message for event in boxed.events("agent_call")] == [
        *("claude: unavailable", "codex: pass", "codex: unavailable", "claude: pass")
    ]
    assert "written by the scheduler" in next(call.prompt for call in model.calls if is_codex(call))
    reset, waiting_since = datetime.fromtimestamp(resets[0], UTC), boxed.events("agent_unavailable")[-1].at
    woken = boxed.events("dispatched")[-1].at
    assert reset <= woken <= max(reset, waiting_since) + timedelta(seconds=15)
    assert boxed.events("capacity_reset")
    print(f"waited {reset - waiting_since}; first model call {resumed[1] - resets[0]} s after the reset")

    # A reading from the run's last seconds is plotted by the next daemon.
    service = boxed.start("serve", "--port", free_port())
    until(lambda: "The UI is at" in service.output())
    until(lambda: {100.0, 12.0} <= {facts.get("claude five-hour %") for facts in materializations(boxed, "capacity")})
    service.send_signal(signal.SIGINT)
    service.wait(60)


def test_a_schedule_opens_the_window_keeps_the_machine_awake_and_reports(site, monkeypatch):
    for name in ("caffeinate", "systemd-inhibit"):
        (site.scratch / name).write_text(f"#!/bin/sh\necho $$ > {site.scratch}/inhibitor; exec sleep 600\n")
        (site.scratch / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(site.scratch), prepend=":")
    site.agent(f'until [ -s "$OUT/inhibitor" ]; do sleep 0.2; done; {WRITE_A_FILE}')
    site.configure(schedule={"cron": "0 0 1 1 *", "timezone": "UTC", "window": "1s"})
    up = site.start("up", "--allow-native", "--manifest", site.manifest("a"), "--port", free_port())
    until(lambda: "The UI is at" in up.output())
    assert "the window opens at" in until(lambda: "no grant" not in (reason := site.reason("a")) and reason)

    site.configure(schedule={"cron": "* * * * *", "window": "30s"})  # which reloads the definitions
    until(lambda: site.status("a") == "COMPLETE" and site.events("window_opened"), timeout=200)
    until(lambda: not is_alive(int((site.scratch / "inhibitor").read_text())))
    until(lambda: any("## Quota used" in facts["report"] for facts in materializations(site, "app", "morning_report")))
    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 130
