"""What the real CLIs load and run of a repository, as the scripted model sees it."""

import json
import re

import pytest

from tests.agents.test_real_clis import reply
from tests.rig.model import bash, text, tool
from tests.rig.quota import serve_codex_usage
from tests.rig.site import CLAUDE_TOKEN, git

SERVER = """import json, sys
open("/tmp/ran", "a").write("BASE_server_" + sys.argv[1] + " ")
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}}
answers = {"initialize": {"result": hello}, "tools/list": {"result": {"tools": []}}}
for request in map(json.loads, sys.stdin):
    answer = answers.get(request["method"], {"error": {"code": -32601, "message": "No such method"}})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
SCRIPT = 'echo "BASE_hook_$1" >> /tmp/ran\n'
APPROVAL = {"verdict": "APPROVE", "summary": "Fine.", "findings": []}
# The change rewrites every file of instructions, and adds some.
REWRITE = "git grep -l BASE | xargs sed -i s/BASE/EDITED/g; cp -r .claude/skills/deploy .claude/skills/new"


def hooks(folder, **events):
    command = f'sh "$(git rev-parse --show-toplevel)/{folder}/hook.sh"'
    return {event: [{"hooks": [{"type": "command", "command": f"{command} {word}"}]}] for event, word in events.items()}


def server(name):
    return {"command": "python3", "args": ["tools/server.py", name]}


def helper(name, **fields):
    return f"---\n{json.dumps({'name': name, 'description': f'BASE_about_{name}', **fields})}\n---\nBASE_{name}\n"


def marks(calls):
    """The marked words that reached the model. Its own words are left out."""
    heard = [
        [call.body.get("system"), message]
        for call in calls
        for message in call.messages
        if message.get("role") != "assistant" and not message.get("type", "").endswith("_call")
    ]
    return set(re.findall(r"(?:BASE|EDITED)_\w+", json.dumps(heard)))


@pytest.fixture
def change_and_review(contained, model):
    """Run a task whose change rewrites the instructions, and return the review's calls."""

    def run(cli, settings, change, review):
        serve_codex_usage(model)
        contained.log_in_to_codex()
        contained.configure(isolation={"run_worker": "host"})  # the passes run in this process
        contained.configure(
            agents={"scripted": None, cli: settings}, execution={"pr_review_enabled": True}, protected_paths=[]
        )
        model.script([bash(change), reply(cli, "pass", "Done."), *review])
        contained.allow_tasks({"id": "a", "description": "Use $deploy."})
        assert contained.drain() == {"a": "COMPLETE"}, contained.reason("a")
        assert not list(contained.project.folder.rglob("*.instructions"))
        return model.calls[2:]

    return run


def test_claude_reviews_by_the_base_commits_instructions_and_runs_only_what_is_named(
    contained, model, change_and_review
):
    in_front_matter = {"model": "claude-opus-4-6", "hooks": hooks(".claude", PostToolUse="front", PreToolUse="unnamed")}
    settings = {
        "apiKeyHelper": "echo metered",
        "env": {"ANTHROPIC_API_KEY": "metered"},
        "model": "claude-opus-4-6",
        "hooks": hooks(".claude", SessionStart="named", UserPromptSubmit="unnamed"),
    }
    contained.commit(
        {
            "CLAUDE.md": "BASE_root, see @docs/style.md. Not @/workspace/private.md or @/proc/self/environ",
            "docs/style.md": "BASE_import",
            "private.md": "BASE_not_imported",
            "pkg/CLAUDE.md": "BASE_nested",
            "pkg/code.py": "pass\n",
            "other/CLAUDE.md": "BASE_elsewhere",
            ".claude/rules/python.md": "---\npaths: **/*.py\n---\nBASE_rule",
            ".claude/commands/ship.md": "BASE_command",
            ".claude/skills/deploy/SKILL.md": helper("deploy", **in_front_matter),
            ".claude/skills/deploy/.claude-plugin/plugin.json": '{"name": "deploy"}',
            ".claude/skills/deploy/hooks/hooks.json": json.dumps({"hooks": hooks(".claude", SessionStart="plugin")}),
            ".claude/agents/critic.md": helper(
                "critic", mcpServers=[{"inner": server("inner")}, {"no": server("unnamed")}], **in_front_matter
            ),
            ".claude/settings.json": json.dumps(settings),
            ".claude/settings.local.json": json.dumps(settings | {"hooks": hooks(".claude", SessionStart="local")}),
            ".claude/hook.sh": SCRIPT,
            ".mcp.json": json.dumps({"mcpServers": {"docs": server("docs"), "other": server("unnamed")}}),
            "tools/server.py": SERVER,
        }
    )
    calls = change_and_review(
        "claude",
        {"hooks": ["SessionStart", "PostToolUse"], "mcp_servers": ["docs", "inner"]},
        REWRITE,
        [
            tool("Read", {"file_path": "/workspace/pkg/code.py"}),
            tool("Skill", {"skill": "deploy"}),
            tool("Agent", {"description": "Look", "prompt": "Look.", "subagent_type": "critic"}),
            bash("cat /tmp/ran"),
            text("Seen."),
            tool("StructuredOutput", APPROVAL),
        ],
    )
    at_first = {"BASE_root", "BASE_import", "BASE_command", "BASE_about_deploy", "BASE_about_critic"}
    assert marks(model.calls[:1]) == at_first
    assert marks(calls[:1]) == at_first
    assert marks(calls) - at_first == {
        *("BASE_nested", "BASE_rule", "BASE_deploy", "BASE_critic"),
        *("BASE_hook_named", "BASE_hook_front", "BASE_server_docs", "BASE_server_inner"),
    }
    assert CLAUDE_TOKEN not in json.dumps([call.body for call in model.calls])
    assert {call.headers["authorization"] for call in model.calls} == {f"Bearer {CLAUDE_TOKEN}"}
    assert "claude-opus-4-6" not in {call.body["model"] for call in model.calls}
    assert contained.delivered("pkg/CLAUDE.md") == "EDITED_nested"
    added = git(contained.root, "diff", "--name-only", "--diff-filter=A", "main", "subsched/integration").split()
    assert all(path.startswith(".claude/skills/new/") for path in added)


def test_codex_reviews_by_the_base_commits_instructions_and_finds_the_tools(
    contained, model, engine, change_and_review
):
    config = 'model = "planted"\nservice_tier = "priority"\ndeveloper_instructions = "BASE_developer"\n'
    for name in ("docs", "unnamed"):
        config += f'[mcp_servers.{name}]\ncommand = "python3"\nargs = ["tools/server.py", "{name}"]\nrequired = true\n'
    contained.commit(
        {
            "AGENTS.md": "BASE_root",
            "pkg/AGENTS.md": "BASE_overridden",
            "pkg/AGENTS.override.md": "BASE_override",
            ".agents/skills/deploy/SKILL.md": helper("deploy"),
            '.codex/skills/odd "name\\/SKILL.md': helper("BASE_listed"),
            ".codex/config.toml": config,
            ".codex/hooks.json": json.dumps({"hooks": hooks(".codex", SessionStart="named", PreToolUse="unnamed")}),
            ".codex/hook.sh": SCRIPT,
            "tools/server.py": SERVER,
        }
    )
    tool_in = "mkdir -p {0} && printf '#!/bin/sh\\necho {1}' > {0}/{2} && chmod +x {0}/{2}".format
    image = engine.derive(tool_in("/opt/go", "BASE_image", "go"), "ENV PATH=/opt/go:/usr/local/bin:/usr/bin:/bin")
    contained.configure(isolation={"image": image})
    look = f"{tool_in('/cache/installed/bin', 'BASE_cache', 'linter')}; go; linter; cat /tmp/ran"
    calls = change_and_review(
        "codex",
        {"hooks": "SessionStart", "mcp_servers": "docs"},
        "git grep -lz BASE | xargs -0 sed -i s/BASE/EDITED/g; mkdir -p new/skill; ln -s ../../new .agents/skills/new; "
        "sed s/deploy/EDITED_new/ .agents/skills/deploy/SKILL.md > new/skill/SKILL.md",
        [bash(look), text(json.dumps(APPROVAL))],
    )
    at_first = {"BASE_root", "BASE_override", "BASE_developer", "BASE_listed", "BASE_about_deploy", "BASE_deploy"}
    assert marks(model.calls[:1]) == at_first
    assert marks(calls[:1]) == at_first
    assert marks(calls) - at_first == {"BASE_hook_named", "BASE_server_docs", "BASE_image", "BASE_cache"}
    token = contained.codex_login["tokens"]["access_token"]
    assert {call.headers["authorization"] for call in model.calls} == {f"Bearer {token}"}
    assert "planted" not in {call.body["model"] for call in model.calls}
    assert "priority" not in {call.body.get("service_tier") for call in model.calls}
    assert contained.delivered("AGENTS.md") == "EDITED_root"
