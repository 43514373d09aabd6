from concurrent.futures import ThreadPoolExecutor

from tests.rig.site import CONSENT, git


def test_tasks_are_delivered_in_dependency_order_to_the_integration_branch(site):
    site.allow_tasks({"id": "b", "command": "cat file-a.txt file-a.txt > b.txt", "depends_on": ["a"]}, "a")
    assert site.statuses() == {"a": "READY", "b": "WAITING_DEPENDENCY"}
    assert site.drain() == {"a": "COMPLETE", "b": "COMPLETE"}
    assert site.delivered("b.txt") == "a\na"
    assert git(site.root, "rev-list", "--count", "main") == "1"


def test_a_second_run_resumes_and_says_when_a_finished_task_has_changed(site):
    site.allow_tasks("a")
    site.drain()
    ran = site.cli("allow", *CONSENT, "--manifest", site.manifest({"id": "a", "description": "New"}, "b"))
    assert "a has changed but is complete" in ran.out
    assert site.drain() == {"a": "COMPLETE", "b": "COMPLETE"}
    assert site.calls("a") == ["scripted"]


def test_a_shell_task_that_changes_nothing_is_complete(site):
    site.configure(verification={"commands": ["false"]}, agents=None)
    site.allow_tasks({"id": "a", "command": "true"})
    assert site.drain() == {"a": "COMPLETE"}


def test_a_failed_command_holds_its_dependents_until_the_manifest_mends_it(site):
    rest = [{"id": "b", "depends_on": ["a"]}, "c"]
    site.allow_tasks({"id": "a", "command": "echo half >> a.txt; echo broken >&2; exit 3"}, *rest)
    assert site.drain() == {"a": "NEEDS_HUMAN", "b": "BLOCKED", "c": "COMPLETE"}
    assert "exited with 3: broken" in site.reason("a")
    site.allow_tasks({"id": "a", "command": "echo whole >> a.txt"}, *rest)
    assert set(site.drain().values()) == {"COMPLETE"}
    assert site.delivered("a.txt") == "whole"


def test_a_command_may_be_an_instruction_for_an_agent(site):
    site.allow_tasks({"id": "a", "command": "Write a poem", "run_with": "agent"})
    assert site.drain() == {"a": "COMPLETE"}
    assert "Write a poem" in site.prompt("a")


def test_a_checked_out_integration_branch_is_not_moved_under_the_operator(site):
    site.allow_tasks("a")
    git(site.root, "config", "receive.denyCurrentBranch", "updateInstead")
    git(site.root, "switch", "-q", "subsched/integration")
    assert site.drain() == {"a": "PR_READY"}
    assert "switch away" in site.reason("a")
    assert not (site.root / "file-a.txt").exists()
    git(site.root, "switch", "-q", "main")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}


def test_parallel_tasks_land_with_at_most_one_gate_more(site):
    site.configure(execution={"concurrency": 4})
    site.allow_tasks(*"abcd")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda dispatch: site.launch(dispatch.key, *dispatch.stages), site.reserve()))
    assert set(site.drain().values()) == {"COMPLETE"}
    assert sum(event.data.get("gates", 0) for event in site.events("train")) <= 1
    assert [site.delivered(f"file-{key}.txt") for key in "abcd"] == list("abcd")
    assert site.events("regate") == []


def test_the_host_backend_scrubs_the_environment(site, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "made-up")
    site.agent("env > env.txt")
    site.allow_tasks("a")
    site.drain()
    seen = dict(line.split("=", 1) for line in site.delivered("env.txt").splitlines())
    assert "GH_TOKEN" not in seen
    assert [seen[f"SUBSCHED_{name}"] for name in ("TASK", "STAGE", "SLOT")] == ["a", "implementation", "1"]
