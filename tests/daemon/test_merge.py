"""`merge` and `run --allow-merge`, with the real daemon."""

from dagster import AssetKey, DagsterEventType, DagsterInstance

from tests.rig.site import CONSENT
from tests.train.night import merged, open_pulls


def test_merge_lands_a_stack_and_the_innocent_and_calls_no_agent(hub, github):
    stacked = {"dependencies": {"start": "stacked"}, "merge": {"method": "rebase"}}
    open_pulls(hub, 3, clashes={2: 1}, blocked_by={3: [1]}, **stacked)
    hub.cli("allow", "--revoke")
    command = hub.start("merge", "--all")
    assert command.wait(400) == 0
    assert "#2  back to the agent, as it clashes with #1 (Feature 1)" in command.output()
    assert (merged(hub), hub.calls(2)) == ([1, 3], ["scripted"])
    with DagsterInstance.from_config(str(hub.home.dagster)) as instance:
        first = instance.get_runs()[-1]
        [check] = instance.all_logs(first.run_id, of_type=DagsterEventType.ASSET_CHECK_EVALUATION)
    found = check.dagster_event.event_specific_data
    assert (first.asset_selection, found.check_name, found.passed) == (
        {AssetKey(["app", "merge"])},
        "combined_gate",
        False,
    )


def test_one_run_lands_dependent_issues_and_a_run_without_consent_only_tries_them(hub, github):
    github.add_issue("First")
    github.add_issue("Second")
    github.add_issue("Third", blocked_by=[1, 2])
    hub.configure(merge={"when": "gated"}, execution={"concurrency": 2})
    assert hub.start("run", *CONSENT).wait(400) == 0
    assert "all 2 open pull requests pass the gate together" in hub.cli("status").out
    assert merged(hub) == []
    assert hub.start("run", *CONSENT, "--allow-merge", "--watch").wait(400) == 0
    assert merged(hub) == [1, 2, 3]
