"""Both real CLIs compete in containers, and one of them judges."""

import json

import pytest

from tests.rig.model import bash, text, tool
from tests.rig.quota import is_codex, serve_codex_usage


@pytest.mark.parametrize(("first", "second"), [("claude", "codex"), ("codex", "claude")])
def test_the_second_slot_wins_by_the_judges_marks(boxed, model, first, second):
    judges = set()

    def script(request):
        agent, judging = "codex" if is_codex(request) else "claude", "Several candidates compete" in request.prompt
        if not request.turn:
            return bash("echo by-$(cat work.txt)" if judging else f"echo {agent} > work.txt")
        reply = {"result": "pass", "summary": "Done"}
        if judging:
            judges.add(agent)
            mark = 9 if f"by-{second}" in json.dumps(request.messages) else 3
            reply = {"verdict": "APPROVE", "summary": "So", "findings": []}
            reply |= dict.fromkeys(["correctness", "style", "completeness"], mark)
            assert "completeness" in json.dumps(request.body["text" if is_codex(request) else "tools"])
        return text(json.dumps(reply)) if is_codex(request) else tool("StructuredOutput", reply)

    model.script(script)
    serve_codex_usage(model, 50)
    boxed.log_in_to_codex()
    boxed.configure(
        agents={first: {"priority": 100}, second: {"priority": 90}},
        execution={"concurrency": 2},
        competition={"winner_selection": "llm_review"},
    )
    boxed.github.add_issue("A task", labels=["ai-ready", "ai-compete"])
    boxed.allow()
    assert boxed.drain() == {"1": "READY_FOR_REVIEW"}
    assert boxed.github.read("subsched/issue-1", "work.txt") == f"{second}\n"
    assert boxed.project.task("1").contest.winner == 2
    assert judges == {first}
