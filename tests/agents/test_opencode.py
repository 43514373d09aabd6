"""The recipe in `examples/opencode`, unchanged, with the real program in a real sandbox."""

import json
from pathlib import Path

import pytest
import yaml

from tests.rig.model import bash, error, text, tool
from tests.rig.quota import HOUR, claude_limit, soon
from tests.rig.site import CLAUDE_TOKEN

RECIPE, HOST, KEY = Path(__file__).parents[2] / "examples/opencode", "llm.example.com", "made-up-llm-key"


def shell(command):
    return tool("bash", {"command": command, "description": "Work"})


@pytest.fixture
def recipe(boxed, engine, model, monkeypatch):
    engine.serve_https(HOST, handler=model.handler)
    monkeypatch.setenv("LLM_API_KEY", KEY)
    boxed.configure(**yaml.safe_load((RECIPE / "subsched.yaml").read_text()))
    boxed.configure(isolation={"image": engine.client.images.get("subsched-test-opencode").id})
    boxed.github.add_issue("A task")
    return boxed


def test_it_passes_and_reviews(recipe, model):
    def script(request):
        if "your verdict" in request.prompt:
            return text(json.dumps({"verdict": "APPROVE", "summary": "Sound.", "findings": []}))
        result = json.dumps({"result": "pass", "summary": "Added a file."})
        return text(f"Done.\n```json\n{result}\n```") if request.turn else shell("echo made > a.txt; echo $LLM_API_KEY")

    model.script(script)
    recipe.configure(agents={"claude": None}, execution={"pr_review_enabled": True})
    recipe.allow()
    assert recipe.drain() == {"1": "READY_FOR_REVIEW"}
    assert recipe.github.changed_files(2) == ["a.txt"]
    assert "Added a file." in recipe.github.pulls[2].body
    assert "Approved by `opencode`" in recipe.github.pulls[2].body
    assert {(call.host, call.headers["x-api-key"]) for call in model.calls} == {(HOST, KEY)}


def test_an_error_after_some_work_is_a_failure_in_the_providers_words(recipe, model):
    model.script([shell("echo half > a.txt"), error(401, "authentication_error", f"{KEY} is revoked")])
    recipe.configure(agents={"claude": None}, execution={"max_agent_failures": 1})
    recipe.allow()
    assert recipe.drain() == {"1": "NEEDS_HUMAN"}
    assert "OpenCode: [credential] is revoked" in recipe.reason(1)
    assert recipe.github.pulls == {}


def test_it_takes_over_at_claudes_limit(recipe, model):
    def script(request):
        if request.host == HOST:
            return (
                text("Finished it.") if request.turn else shell("echo opencode ${CLAUDE_CODE_OAUTH_TOKEN-} >> work.txt")
            )
        return claude_limit(soon(HOUR)) if request.turn else bash("echo claude ${LLM_API_KEY-} >> work.txt")

    model.script(script)
    recipe.allow()
    assert recipe.drain() == {"1": "READY_FOR_REVIEW"}
    assert recipe.github.read("subsched/issue-1", "work.txt") == "claude\nopencode\n"
    assert [event.message for event in recipe.events("agent_call")] == ["claude: unavailable", "opencode: pass"]
    assert "Work so far" in model.calls[-1].prompt
    assert CLAUDE_TOKEN not in str([call for call in model.calls if call.host == HOST])


@pytest.mark.parametrize(
    ("events", "result"),
    [
        ([{"type": "error", "error": {"name": "UnknownError"}}], "failure"),
        ([{"type": "error", "error": {"name": "APIError", "data": {"isRetryable": True}}}], "capacity"),
        ([{"type": "text", "part": {"text": '{"result": "pass"}'}}], "failure"),
        (["not an event"], "failure"),
    ],
    ids=["an error", "a limit", "cut off", "no events"],
)
def test_an_exit_code_of_0_alone_is_no_pass(engine, events, result):
    """The pinned version exits with 1 after an error, so a script stands in for those that do not."""
    fake = "mkdir /tmp/bin; echo 'echo \"$EVENTS\"' > /tmp/bin/opencode; chmod +x /tmp/bin/opencode"
    output = engine.client.containers.run(
        "subsched-test-opencode",
        ["sh", "-c", f"{fake}; PATH=/tmp/bin:$PATH opencode-agent"],
        environment={"EVENTS": "\n".join(map(json.dumps, events))},
        network_mode="none",
        remove=True,
    )
    assert json.loads(output.splitlines()[-1])["result"] == result
