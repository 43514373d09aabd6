import json
import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from subsched_dagster.config.legacy import MAX_BYTES, OldStatus
from tests.rig.site import WRITE_A_FILE, git
from tests.upkeep.original import THEN, contents, old_pull_request, old_task, old_worktree, write, write_state


def open_pulls(hub):
    return len(hub.project.forge.client.pages(f"{hub.project.forge.repo.path}/pulls", dict, {"state": "open"}))


def test_every_state_is_shown_with_no_settings_and_no_token(site):
    (site.root / "subsched.yaml").unlink()
    numbers = {status.value: number for number, status in enumerate(OldStatus, 1)}
    fields = {
        "READY_FOR_REVIEW": {"pr": 501},
        "COMPLETE": {"pr": 500, "completion_kind": "merged"},
        "WAITING_DEPENDENCY": {"dependencies": [numbers["READY"]]},
        "BLOCKED": {"dependencies": [numbers["CANCELLED"]]},
    }
    write_state(site, *(old_task(number, status, **fields.get(status, {})) for status, number in numbers.items()))
    shown = site.statuses()
    kept = [*fields, "REVISING", "NEEDS_HUMAN", "CANCELLED"]
    expected = dict.fromkeys(numbers, "READY") | {status: status for status in kept} | {"FAILED": "NEEDS_HUMAN"}
    assert len(numbers) == 21
    assert {status: shown[str(number)] for status, number in numbers.items()} == expected
    assert [event.data["status"] for event in site.events("imported")] == list(numbers)


def test_reasons_notes_counters_the_pause_and_capacities_are_kept(site):
    reset = datetime.now(UTC) + timedelta(days=2)
    task = old_task(3, "NEEDS_HUMAN", description="日本語\r\nline 2", dependencies=[90], run_started_at=THEN)
    task |= {"needs_human_reason": "pick a \x1b[31mschema", "needs_human_reason_code": "instruction_conflict"}
    task |= {"resolution_note": "Use v2", "per_agent_failures": {"codex": 2}, "verification_failures": 1}
    task |= {"capacity_events": 3, "agent_switches": 4, "actual_agent_switches": 2, "last_dispatched_agent": "codex"}
    capacity = {"agent": "scripted", "state": "COOLDOWN_WEEKLY", "observed_at": THEN, "reset_at": reset.isoformat()}
    write_state(site, task, old_task(4, "WAITING_CAPACITY"), paused=True, capacities=[capacity])
    report, stored = json.loads(site.cli("status", "--json").out), site.project.task("3")
    assert report["paused"]
    assert [(each["state"], datetime.fromisoformat(each["reset_at"])) for each in report["capacities"]] == [
        ("COOLDOWN_WEEKLY", reset)
    ]
    assert site.reason(3).startswith("pick a schema (instruction_conflict)")
    assert stored.spec.body == "日本語\r\nline 2"
    assert stored.spec.depends_on == ("90",)
    assert stored.notes == ("Use v2",)
    assert stored.counters.agent_failures == {"codex": 2}
    assert stored.counters.verification_failures == 1
    assert [event.data for event in site.events("imported")] == [
        {"status": "NEEDS_HUMAN", "attempted": True, "pr": None, "capacity_events": 3, "agent_switches": 4},
        {"status": "WAITING_CAPACITY", "attempted": False, "pr": None, "capacity_events": 0, "agent_switches": 0},
    ]


def test_it_is_imported_once_even_by_two_commands_at_a_time(site):
    path = write_state(site, old_task(1), paused=True)
    assert [process.wait() for process in [site.start("status"), site.start("status")]] == [0, 0]
    site.cli("resume")
    path.write_text("no longer read")
    assert not json.loads(site.cli("status", "--json").out)["paused"]
    assert len(site.events("imported")) == 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:100], "not valid JSON"),
        (lambda text: b"", "not valid JSON"),
        (lambda text: b"\xff" + text, "not UTF-8"),
        (lambda text: b"[]", "its top level"),
        (lambda text: text + b" " * MAX_BYTES, "larger than 10 MiB"),
        (lambda text: text.replace(b'"RETRY"', b'"ODD"'), "tasks.1.status"),
        (lambda text: text.replace(b'"issue_number": 2', b'"issue_number": 1'), "issue 1 is listed twice"),
        (lambda text: text.replace(b'"schema_version": 1', b'"schema_version": 2'), "schema_version"),
    ],
)
def test_a_damaged_file_is_named_and_imported_once_it_is_mended(site, damage, cause):
    path = write_state(site, old_task(1, title="half a pair \ud83d"), old_task(2, "RETRY"))
    sound = path.read_bytes()
    path.write_bytes(damage(sound))
    assert cause in site.cli("status", code=1).err
    assert path.read_bytes() == damage(sound)
    path.write_bytes(b"\xef\xbb\xbf" + sound.replace(b"\n", b"\r\n"))
    assert site.statuses() == {"1": "READY", "2": "READY"}


def test_work_goes_on_from_the_old_worktree_which_stays_untouched(hub, github):
    github.add_issue("Task 1")
    github.commit("main", {"obsolete.txt": "x\n", ".gitignore": "build/\n"})
    git(hub.root, "pull", "-q")
    left = {"src/draft.txt": "draft\n", ".ai/handoffs/1.md": "Next: polish the draft", "build/out": "big"}
    worktree = old_worktree(hub, 1, {"done.txt": "done\n"}, "Fixes #1", left)
    (worktree / "obsolete.txt").unlink()
    write_state(hub, old_task(1, "WAITING_CAPACITY", worktree="/moved/since/.ai/worktrees/issue-1"))
    github.commit("main", {"later.txt": "later\n"})
    before = contents(hub.root)
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    assert "Next: polish the draft" in hub.prompt(1)
    changed = git(github.bare, "diff", "--name-only", "main", "subsched/issue-1").split()
    assert changed == ["done.txt", "file-1.txt", "obsolete.txt", "src/draft.txt"]
    assert "Refs #1" in git(github.bare, "log", "--format=%s", "subsched/issue-1")
    assert contents(hub.root) == before


def test_nothing_planted_in_the_worktree_runs_or_is_followed(hub, github):
    github.add_issue("Task 1")
    worktree = old_worktree(hub, 1, {"done.txt": "done\n"}, uncommitted={"nested/kept.txt": "kept\n"})
    (worktree / ".git").unlink()
    for folder in (worktree, worktree / "nested"):
        git(folder, "init", "-q")
        write(folder, {".gitattributes": "* filter=planted\n"})
        for name in ("core.fsmonitor", "filter.planted.clean"):
            git(folder, "config", name, f"touch {hub.scratch}/ran")
    write(hub.scratch, {"handoffs/1.md": "private"})
    (worktree / ".ai").symlink_to(hub.scratch)
    os.mkfifo(worktree / "pipe")
    write_state(hub, old_task(1, "IN_PROGRESS"))
    hub.allow()
    hub.drain()
    github.merge(hub.tasks()["1"]["pr"])
    assert "worktree of agent-scheduler's" in hub.cli("reconcile", "--prune-worktrees").out
    assert git(github.bare, "show", "main:nested/kept.txt") == "kept"
    assert "private" not in hub.prompt(1)
    assert not (hub.scratch / "ran").exists()


@pytest.mark.parametrize("status", ["VERIFYING", "PR_READY", "NEEDS_REBASE"])
@pytest.mark.parametrize("uncommitted", [{}, {"more.txt": "more\n"}])
def test_finished_work_needs_an_agent_only_if_some_is_uncommitted(hub, github, status, uncommitted):
    github.add_issue("Task 1")
    old_worktree(hub, 1, {"done.txt": "done\n"}, uncommitted=uncommitted)
    write_state(hub, old_task(1, status))
    hub.agent("true")
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    assert len(hub.calls(1)) == len(uncommitted)
    assert git(github.bare, "diff", "--name-only", "main", "subsched/issue-1").split() == ["done.txt", *uncommitted]


@pytest.mark.parametrize("recorded", [True, False])
def test_a_revision_goes_to_the_pull_request_that_is_open(hub, github, recorded):
    github.add_issue("Task 1")
    old_worktree(hub, 1, {"done.txt": "done\n"}, uncommitted={".ai/reviews/1-r1.md": "Add a test"})
    pr, pushed = old_pull_request(hub, 1), github.tip("subsched/issue-1")
    write_state(hub, old_task(1, "REVISING", pr=pr if recorded else None))
    hub.agent(WRITE_A_FILE)
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    assert "Add a test" in hub.prompt(1)
    assert hub.tasks()["1"]["pr"] == pr
    assert open_pulls(hub) == 1
    assert git(github.bare, "rev-parse", "subsched/issue-1^") == pushed


def test_complete_without_a_merge_is_checked_again(hub, github):
    for number in (1, 2, 3):
        github.add_issue(f"Task {number}")
    pulls = [github.add_pull(f"subsched/issue-{number}", "Work") for number in (1, 2, 3)]
    github.merge(pulls[0])
    github.close_pull(pulls[1])
    write_state(hub, *(old_task(number, "COMPLETE", pr=pr) for number, pr in enumerate(pulls, 1)))
    assert set(hub.statuses().values()) == {"READY_FOR_REVIEW"}
    hub.allow()
    assert hub.drain() == {"1": "COMPLETE", "2": "NEEDS_HUMAN", "3": "READY_FOR_REVIEW"}
    assert open_pulls(hub) == 1


def test_a_conflict_in_a_pull_request_with_no_local_work_goes_to_a_human(hub, github):
    github.add_issue("Task 1")
    github.commit("subsched/issue-1", {"same.txt": "ours\n"})
    write_state(hub, old_task(1, "READY_FOR_REVIEW", pr=github.add_pull("subsched/issue-1", "Work")))
    github.commit("main", {"same.txt": "theirs\n"})
    hub.allow()
    assert hub.drain() == {"1": "NEEDS_HUMAN"}
    assert "conflicts in same.txt" in hub.reason(1)


def test_a_branch_is_adopted_without_its_worktree(hub, github):
    github.add_issue("Task 1")
    shutil.rmtree(old_worktree(hub, 1, {"done.txt": "done\n"}))
    write_state(hub, old_task(1, "CANCELLED"))
    hub.cli("uncancel", 1)
    hub.allow()
    hub.drain()
    assert git(github.bare, "show", "subsched/issue-1:done.txt") == "done"


def test_work_that_cannot_be_adopted_holds_its_task(hub):
    with (old_worktree(hub, 1) / "huge").open("wb") as file:
        file.truncate(1 << 30)
    write_state(hub, old_task(1, "IN_PROGRESS"), old_task(2))
    assert hub.statuses() == {"1": "NEEDS_HUMAN", "2": "READY"}
    assert "could not be adopted: it adds more than 256 MiB" in hub.reason(1)


def test_a_copy_is_made_beside_the_old_worktree(hub):
    worktree = old_worktree(hub, 1, uncommitted={"draft.txt": "draft\n"})
    write_state(hub, old_task(1, "IN_PROGRESS"))
    before, copy = contents(worktree), worktree.with_name("issue-1.copy")
    assert hub.cli("checkout", 1).out.strip() == str(copy)
    assert (copy / "draft.txt").read_text() == "draft\n"
    assert contents(worktree) == before
