import re
import shutil

import pytest
from markdown_it import MarkdownIt

from subsched_dagster.forges.comments import MAX_QUOTE, quoted_prose
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.operations import control
from tests.rig.site import WRITE_A_FILE

BRANCH = "subsched/issue-1"


@pytest.mark.parametrize("method", ["merge", "squash"])
def test_d2_a_merge_completes_the_task_for_good_and_releases_its_dependent(hub, github, method):
    github.add_issue("First")
    github.add_issue("Second", blocked_by=[1])
    hub.agent(f"ls > seen-$SUBSCHED_TASK.txt; {WRITE_A_FILE}")
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW", "2": "WAITING_DEPENDENCY"}
    pull = github.pulls[hub.tasks()["1"]["pr"]]
    assert pull.title == "First (#1)"
    assert pull.head == BRANCH
    assert pull.base == "main"
    assert pull.body.startswith("**Verdict: unknown.**")
    assert "\n\nImplements work for #1.\n" in pull.body
    github.merge(pull.number, method, delete_branch=True)
    hub.poll()
    assert github.issues[1].state == "open"
    assert hub.drain() == {"1": "COMPLETE", "2": "READY_FOR_REVIEW"}
    assert "file-1.txt" in github.read("subsched/issue-2", "seen-2.txt")
    hub.allow("--issues", 1)
    assert hub.drain()["1"] == "COMPLETE"
    assert len(hub.calls(1)) == 1


@pytest.mark.parametrize(("merged", "status"), [(False, "READY_FOR_REVIEW"), (True, "COMPLETE")])
def test_a_new_home_adopts_the_pull_request_instead_of_working_again(hub, github, merged, status):
    github.add_issue("A task")
    hub.allow()
    hub.drain()
    if merged:
        github.merge(2)
    shutil.rmtree(hub.home.path)
    hub.allow()
    assert hub.drain() == {"1": status}
    assert len(hub.calls(1)) == 1
    assert len(github.pulls) == 1


def test_a_pull_request_closed_unmerged_needs_a_human_until_it_is_reopened_or_redone(hub, github):
    hub.agent("echo $CALL > file.txt")
    github.add_issue("First")
    github.add_issue("Second", blocked_by=[1])
    hub.allow()
    hub.drain()
    github.close_pull(3)
    hub.poll()
    assert hub.drain() == {"1": "NEEDS_HUMAN", "2": "BLOCKED"}
    github.reopen_pull(3)
    hub.poll()
    assert hub.status(1) == "READY_FOR_REVIEW"
    github.close_pull(3)
    hub.poll()
    hub.cli("resolve", 1, "--note", "Try another way")
    hub.drain()
    assert hub.tasks()["1"]["pr"] == 4
    assert github.read(BRANCH, "file.txt") == "2\n"


def test_close_issue_lets_the_merge_close_it(hub, github):
    hub.configure(github={"completion": {"close_issue": True}})
    github.add_issue("A task")
    hub.allow()
    hub.drain()
    github.merge(2)
    hub.poll()
    assert github.issues[1].state == "closed"
    assert hub.status(1) == "COMPLETE"


def test_without_create_pr_the_gate_completes_the_task_and_nothing_is_pushed(hub, github):
    hub.configure(github={"completion": {"create_pr": False}})
    github.add_issue("A task")
    hub.allow()
    assert hub.drain() == {"1": "COMPLETE"}
    assert github.pulls == {}
    assert github.tip(BRANCH) is None


@pytest.mark.parametrize(
    ("settle", "status"),
    [
        (lambda github, blocker: None, "WAITING_DEPENDENCY"),
        (lambda github, blocker: github.close_issue(blocker), "READY"),
        (lambda github, blocker: github.close_issue(blocker, "not_planned"), "NEEDS_HUMAN"),
    ],
)
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_blocker_outside_the_queue_counts_by_its_state(hub, github, settle, status, elsewhere):
    blocker = github.add_foreign_issue("acme/lib", 7) if elsewhere else github.add_issue("Blocker", labels=(), number=7)
    key = github.add_issue("A task", blocked_by=[blocker])
    hub.allow()
    settle(github, blocker)
    hub.poll()
    assert hub.status(key) == status
    assert hub.tasks()[str(key)]["depends_on"] == ["acme/lib#7" if elsewhere else "7"]


@pytest.mark.parametrize("line", ["a\t" * 40, "word " * 40])
def test_long_prose_is_a_wrapped_block_within_the_bound(line):
    opening, *lines, _ = quoted_prose(f"{line}\n" * 200).split("\n")
    assert opening == "```text"
    assert max(map(len, lines)) <= 100
    assert MAX_QUOTE * 0.9 < len("\n".join(lines)) <= MAX_QUOTE


def test_g9_hostile_and_overlong_text_stays_text(hub, github):
    marker = hub.scratch / "ran"
    github.add_issue(f"Ask @team about `x` $(touch {marker}) \x1b[31m[bold]" + "long " * 60)
    hub.agent(f"{WRITE_A_FILE}; printf '``` @acme/admins ![x](http://x) '; seq 100000 | tr '\\n' ' '")
    hub.allow()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    pull = github.pulls[2]
    assert len(pull.title) == 256
    assert pull.title.endswith("… (#1)")
    assert "`x` $(touch" in pull.title
    assert "@\u200bacme/admins" in pull.body
    assert "<h2>Verification</h2>" in MarkdownIt().render(pull.body)
    assert "<img" not in MarkdownIt().render(pull.body)
    assert not re.search(r"@\w", pull.title + pull.body + github.messages(BRANCH)[0])
    assert not marker.exists()
    assert "[bold]long" in (shown := hub.cli("status").out)
    assert "\x1b" not in shown


def test_a_cancel_between_the_push_and_the_pull_request_opens_none(hub, github):
    github.add_issue("A task")
    hub.allow()
    hub.launch(1, Stage.IMPLEMENTATION, Stage.VERIFICATION)
    github.on("git-receive-pack", lambda: control.cancel(hub.project, "1"))
    assert hub.drain() == {"1": "CANCELLED"}
    assert github.pulls == {}
    hub.cli("uncancel", 1)
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
