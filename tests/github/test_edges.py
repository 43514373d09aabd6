import json

import pytest

from subsched_dagster.lifecycle.stages import Stage


@pytest.mark.parametrize(
    ("kind", "settle", "status", "reason"),
    [
        ("issue", lambda github, it: github.close_issue(it), "READY_FOR_REVIEW", "merge"),
        ("issue", lambda github, it: github.close_issue(it, "not_planned"), "NEEDS_HUMAN", "closed as not planned"),
        ("issue", lambda github, it: None, "WAITING_DEPENDENCY", "waits for #1 (not queued)"),
        ("issue", lambda github, it: github.delete_issue(it), "NEEDS_HUMAN", "#1 does not exist"),
        ("pull", lambda github, it: github.merge(it), "READY_FOR_REVIEW", "merge"),
        ("pull", lambda github, it: github.close_pull(it), "NEEDS_HUMAN", "closed"),
        ("foreign", lambda github, it: github.close_issue(it), "READY_FOR_REVIEW", "merge"),
    ],
)
def test_w2_a_blocker_outside_the_queue(hub, github, kind, settle, status, reason):
    blocker = {
        "issue": lambda: github.add_issue("Blocker", labels=()),
        "pull": lambda: github.add_pull("feature", "Blocker", ""),
        "foreign": lambda: github.add_foreign_issue("acme/lib", 1),
    }[kind]()
    key = github.add_issue("A task", body="Depends on acme/lib#1" if kind == "foreign" else "Depends on #1")
    hub.allow()
    assert hub.drain() == {str(key): "WAITING_DEPENDENCY"}
    settle(github, blocker)
    hub.poll()
    assert hub.drain() == {str(key): status}
    assert reason in hub.reason(key)


def test_w2_the_settings_may_name_blockers_outside_the_queue(hub, github):
    blockers = [github.add_issue("Blocker", labels=()), github.add_foreign_issue("acme/lib", 1)]
    hub.configure(dependencies={"extra": {github.add_issue("A task"): ["#1", "acme/lib#1"]}})
    hub.allow()
    assert set(hub.tasks()["2"]["depends_on"]) == {"1", "acme/lib#1"}
    for blocker in blockers:
        assert hub.drain() == {"2": "WAITING_DEPENDENCY"}
        github.close_issue(blocker)
        hub.poll()
    assert hub.drain() == {"2": "READY_FOR_REVIEW"}


def test_a_parent_waits_for_its_open_children_and_blocks_is_the_reverse_edge(hub, github):
    parent, child, dropped = (github.add_issue(title) for title in ("Parent", "Child", "Dropped"))
    github.add_issue("First of all", body="Blocks #2")
    github.add_sub_issue(parent, child)
    github.add_sub_issue(parent, dropped)
    github.close_issue(dropped, "not_planned")
    hub.allow()
    assert {key: task["depends_on"] for key, task in hub.tasks().items()} == {"1": ["2"], "2": ["4"], "4": []}


@pytest.mark.parametrize(
    "change", [lambda github: github.edit_issue(2, body="Blocked by #1, #3"), lambda github: github.reopen_issue(1)]
)
def test_the_edges_are_read_again_just_before_dispatch(hub, github, change):
    github.close_issue(github.add_issue("Done"))
    github.add_issue("A task", body="Blocked by #1")
    github.add_issue("Another", labels=())
    hub.allow()
    assert hub.status(2) == "READY"
    change(github)
    assert hub.drain() == {"2": "WAITING_DEPENDENCY"}
    assert hub.calls(2) == []


def test_w1_a_workspace_from_before_the_blockers_merge_moves_to_a_base_that_has_it(hub, github):
    hub.agent(
        "case $SUBSCHED_TASK$CALL in 21) echo half > b.txt; exit 1;; 22) cat a.txt >> b.txt;; *) echo A > a.txt;; esac"
    )
    github.add_issue("A")
    github.add_issue("B")
    hub.allow()
    hub.launch(2, Stage.IMPLEMENTATION)
    github.block(2, 1)
    hub.poll()
    assert hub.drain() == {"1": "READY_FOR_REVIEW", "2": "WAITING_DEPENDENCY"}
    github.merge(3)
    hub.poll()
    hub.drain()
    assert github.read("subsched/issue-2", "b.txt") == "half\nA\n"


def test_issues_that_list_one_file_take_turns_without_waiting_for_a_merge(hub, github):
    hub.configure(execution={"concurrency": 2})
    for _ in range(2):
        github.add_issue("A task", body="## Files\n\n- `src/app.py`")
    hub.allow()
    assert [len(hub.step()), len(hub.step())] == [1, 1]
    assert set(hub.statuses().values()) == {"READY_FOR_REVIEW"}


def test_a_manifest_task_takes_its_text_from_an_issue_and_waits_for_another(hub, github):
    github.add_issue("From GitHub", body="Make it so", labels=())
    github.add_issue("Blocker", labels=())
    hub.allow_tasks({"task_id": "T-1", "github_issue": 1, "depends_on": [2]})
    assert hub.drain() == {"T-1": "WAITING_DEPENDENCY"}
    github.close_issue(2)
    hub.poll()
    assert hub.drain() == {"T-1": "COMPLETE"}
    assert "From GitHub\n\nMake it so" in hub.prompt("T-1")


def test_text_edges_among_queued_issues_cost_no_request(hub, github):
    for number in range(1, 201):
        github.add_issue("A task", body=f"Blocked by #{number - 1}" if number > 1 else "")
    hub.configure(github={"status_comments": False})
    hub.allow()
    assert len(github.requests) < 15
    assert hub.tasks()["200"]["wave"] == 199


def test_plan_and_explain_quote_a_dependency_that_was_not_read(hub, github):
    key = github.add_issue("A task", body="Add the page. Blocked by @ann's \x1b[31mschema work.")
    quoted = "Blocked by @\u200bann's schema work."
    assert f'#{key}: "{quoted}"' in hub.cli("plan").out
    hub.cli("run", "--dry-run")
    assert f'"{quoted}" looks like a dependency' in hub.cli("explain", key).out


def test_a_plan_of_a_file_lists_unread_sentences_unless_their_edge_exists(site):
    bodies = {1: "", 2: "Builds on #1", 3: "Builds on #1.\n\nBlocked by #1"}
    (path := site.folder / "issues.json").write_text(json.dumps([{"number": n, "body": b} for n, b in bodies.items()]))
    (unread,) = json.loads(site.cli("plan", "--json", "--issues-file", path).out)["unread_dependencies"]
    assert unread["task_id"] == "2"
    assert unread["sentence"] == "Builds on #1"
    assert "Blocked by #N" in unread["advice"]
