"""The real agent CLIs in the shipped image, with made-up logins and the scripted model."""

import json

import pytest

from subsched_dagster.sandbox.base import Credential
from tests.rig.containers import Box
from tests.rig.model import bash, codex_login, text

COMMIT = "echo hello > hello.txt && git add -A && git commit -qm 'Add hello'"


@pytest.fixture
def box(engine, tmp_path):
    box = Box(engine, tmp_path)
    assert box.run("git init -q && git config user.name Agent && git config user.email agent@example.invalid").exit.ok
    return box


def test_claude_commits_through_the_proxy(box, model):
    model.script([bash(COMMIT), text("Committed.")])
    result = box.run(
        "claude -p --output-format stream-json --verbose --setting-sources '' --permission-mode bypassPermissions",
        stdin=b"Add a greeting.",
        env={"IS_SANDBOX": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"},
        credentials=(Credential("CLAUDE_CODE_OAUTH_TOKEN", "made-up-token"),),
        hosts=("api.anthropic.com",),
    )
    assert result.exit.ok, result
    assert json.loads(result.text.splitlines()[-1])["result"] == "Committed."
    assert result.notes == []
    assert [call.turn for call in model.calls] == [0, 1]
    assert model.calls[0].headers["authorization"] == "Bearer made-up-token"
    assert "Add a greeting." in model.calls[0].prompt
    assert box.run("git log --format=%s").text == "Add hello"


def test_codex_commits_through_the_proxy(box, model):
    model.script(lambda request: [bash(COMMIT), text("Committed.")][request.turn])
    result = box.run(
        "mkdir ~/.codex && printenv LOGIN > ~/.codex/auth.json && exec codex exec --json --ignore-user-config"
        " -c analytics.enabled=false --disable plugins --disable apps --disable unbounded_connection_retries"
        " --dangerously-bypass-approvals-and-sandbox -",
        stdin=b"Add a greeting.",
        credentials=(Credential("LOGIN", json.dumps(codex_login())),),
        hosts=("chatgpt.com",),
    )
    assert result.exit.ok, result
    assert "Add a greeting." in model.calls[0].prompt
    assert box.run("git log --format=%s").text == "Add hello"


def test_the_clis_need_no_node(box):
    script = "PATH=/usr/local/bin; command -v node; claude --version; codex --version"
    assert box.run(script).text.splitlines() == ["2.1.358 (Claude Code)", "codex-cli 0.177.3"]
