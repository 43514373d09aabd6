import json
from datetime import UTC, datetime, timedelta

from subsched_dagster.workspace.notes import HANDOFF_SECTIONS
from tests.rig.scripts import reply
from tests.rig.site import WRITE_A_FILE, is_alive


def test_the_prompt_asks_for_tests_first_the_instructions_and_the_handoff(site):
    site.agent(f'cp .ai/tasks/a.md "$OUT/task.md"; {WRITE_A_FILE}')
    site.allow_tasks({"id": "a", "description": "Add {{ braces }}\n\n```\nand $(more)\n```"})
    site.drain()
    for expected in ("tests first", "AGENTS.md", "CLAUDE.md", *HANDOFF_SECTIONS, "{{ braces }}", "````text", "`true`"):
        assert expected in site.prompt("a")
    assert "and $(more)" in (site.scratch / "task.md").read_text()
    checkpoint = json.loads((site.project.workspace("a").path / ".ai/checkpoints/a.json").read_text())
    assert checkpoint["agent"] == "scripted"
    assert checkpoint["outcome"] == "pass"
    assert "file-a.txt" in checkpoint["diff_stat"]


def test_g5_an_agent_that_changes_nothing_is_told_so_once_and_then_held(hub, github):
    hub.agent("git commit -q --allow-empty -m Nothing; echo x > .ai/note")
    github.add_issue("Idle")
    hub.allow()
    assert hub.drain() == {"1": "NEEDS_HUMAN"}
    assert len(hub.calls(1)) == 2
    assert "changed no file" in hub.prompt(1, 2)
    assert github.pulls == {}
    assert github.tip("subsched/issue-1") is None


def test_a_question_holds_the_task_and_the_answer_reaches_the_agent(site):
    site.agent(
        f"if [ $CALL = 1 ]; then {reply(result='needs_human', summary='Which colour?')}; else {WRITE_A_FILE}; fi"
    )
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert "Which colour?" in site.reason("a")
    site.cli("resolve", "a", "--note", "Make it green")
    assert site.drain() == {"a": "COMPLETE"}
    assert "Make it green" in site.prompt("a", 2)


def test_failures_go_to_the_next_agent_and_then_to_a_person(site):
    site.agent(f"{WRITE_A_FILE}; {reply(result='failure')}")
    site.agent("exit 1", name="second", priority=50)
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert site.calls("a") == ["scripted", "scripted", "second", "second"]


def test_at_a_limit_the_next_agent_continues_with_the_uncommitted_work_and_a_handoff(site):
    reset = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)
    site.agent(f"echo half > work.txt; {reply(result='capacity', reset_at=reset.isoformat())}")
    site.agent("git status --short > status.txt; echo whole >> work.txt", name="second", priority=50)
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("work.txt") == "half\nwhole"
    assert "?? work.txt" in site.delivered("status.txt")
    assert "written by the scheduler" in site.prompt("a", 2)
    cooldown_at = json.loads(site.cli("status", "--json").out)["capacities"][0]
    assert cooldown_at["state"] == "COOLDOWN_SESSION"
    assert datetime.fromisoformat(cooldown_at["reset_at"]) == reset


def test_the_agents_own_handoff_is_passed_on(site):
    sections = "".join(f"## {section}\\nmine\\n" for section in HANDOFF_SECTIONS)
    site.agent(f"printf '{sections}' > .ai/handoffs/a.md; exit 1")
    site.allow_tasks("a")
    site.drain()
    assert "## Next Action\nmine" in site.prompt("a", 2)
    assert "written by the scheduler" not in site.prompt("a", 2)


def test_a_timeout_ends_the_agent_and_its_children(site):
    site.agent('sleep 600 & echo $! > "$OUT/child"; wait')
    site.configure(execution={"agent_timeout_seconds": 1, "max_agent_failures": 1})
    site.allow_tasks("a")
    site.step()
    assert "timed out after 1 s; retry 1 of 2" in site.events()[-1].message
    assert not is_alive(int((site.scratch / "child").read_text()))


def test_a_child_left_in_the_background_does_not_hold_the_stage(site):
    site.agent(f'sleep 600 & echo $! > "$OUT/child"; {WRITE_A_FILE}')
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert not is_alive(int((site.scratch / "child").read_text()))


def test_a_task_that_has_used_its_runtime_needs_a_human(site):
    site.agent("sleep 600")
    site.configure(execution={"max_task_runtime": 1})
    site.allow_tasks("a")
    site.step()
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert "max_task_runtime" in site.reason("a")
    assert len(site.calls("a")) == 1
