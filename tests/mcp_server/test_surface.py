"""What a client written for agent-scheduler 0.6.1 relies on, and the wave plan."""

import json
import subprocess
import sys

NUMBER = {"issue_number": (["integer"], "required")}
TEXT, OFF, ON = (["string", "null"], None), (["boolean"], False), (["boolean"], True)
TOOLS = {
    "get_status": {"verbose": OFF},
    "inspect_task": NUMBER,
    "explain": NUMBER,
    "queue_issues": {"issues": TEXT, "label": TEXT, "dry_run": OFF},
    "trigger_dispatch": {"issues": TEXT, "allow_native": OFF, "subscription_billing_verified": OFF},
    "get_dispatch_run": {"run_id": (["string"], "required")},
    "init_repo": {"force": OFF, "generate_agent_instructions": ON, "close_issue": OFF},
    "resolve_needs_human": NUMBER | {"resolution_notes": TEXT, "dry_run": OFF},
    "cancel_task": NUMBER,
    "reset_task": NUMBER,
    "control": {"action": (["string"], "required")},
    "get_metrics": {},
    "reconcile": {"repo": TEXT, "dry_run": OFF},
    "get_wave_plan": {"manifest": TEXT},
}


def parameters(schema):
    return {
        name: (
            [choice["type"] for choice in field.get("anyOf", [field])],
            "required" if name in schema.get("required", ()) else field["default"],
        )
        for name, field in schema["properties"].items()
    }


def test_the_whole_surface(mcp):
    assert mcp.client.server_info.name == "subsched"
    tools = mcp.ask("list_tools").tools
    assert {tool.name: parameters(tool.input_schema) for tool in tools} == {
        f"subsched_{name}": expected | {"repository_path": TEXT} for name, expected in TOOLS.items()
    }
    assert all(tool.description for tool in tools)
    assert {str(resource.uri) for resource in mcp.ask("list_resources").resources} == {
        f"subsched://{path}" for path in ("queue", "capacities", "guidelines", "wave-plan")
    }
    templates = mcp.ask("list_resource_templates").resource_templates
    assert [template.uri_template for template in templates] == ["subsched://tasks/{issue}/handoff"]
    prompts = {each.name: [arg.name for arg in each.arguments or ()] for each in mcp.ask("list_prompts").prompts}
    assert prompts == {"triage_task": ["issue_number"], "bootstrap_repo": []}
    assert "#12" in mcp.ask("get_prompt", "triage_task", {"issue_number": "12"}).messages[0].content.text
    assert "subsched_init_repo" in mcp.ask("get_prompt", "bootstrap_repo").messages[0].content.text
    assert "allow_native" in mcp.read("guidelines")


def test_an_older_client_gets_only_protocol_on_stdout_and_its_hang_up_ends_the_server(hub, github):
    github.add_issue("A task")
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    argv, pipe = [sys.executable, "-m", "subsched_dagster", "mcp"], subprocess.PIPE
    with subprocess.Popen(argv, cwd=hub.root, stdin=pipe, stdout=pipe, text=True) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"] if "id" in message else None

        assert send(id=1, method="initialize", params=hello)["serverInfo"]["name"] == "subsched"
        send(method="notifications/initialized")
        queued = send(id=2, method="tools/call", params={"name": "subsched_queue_issues", "arguments": {}})
        assert json.loads(queued["content"][0]["text"])["queued"] == 1
        assert server.communicate()[0] == ""
        assert server.returncode == 0


def test_without_the_sdk_the_command_names_the_remedy():
    script = "import sys; sys.modules['mcp'] = None; from subsched_dagster.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "mcp"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout == ""
    assert "[mcp] extra" in done.stderr
