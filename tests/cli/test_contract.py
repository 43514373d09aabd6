"""The commands, flags and exit codes of `agent-scheduler` 0.6.1."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from subsched_dagster.cli.app import app

SELECTING = "--repo --label --issues --config --dry-run --allow-native"
CONTRACT = {
    "init": "--repo --force --dry-run "
    "--agents-md --no-agents-md --claude-md --no-claude-md --close-issue --no-close-issue",
    "doctor": "--config",
    "run": f"{SELECTING} --subscription-billing-verified "
    "--watch --watch-poll-seconds --watch-timeout-seconds --allow-rediscovery",
    "config validate": SELECTING,
    "status": "-v --verbose",
    "metrics": "--json --report",
    "reconcile": "--repo --config --dry-run --prune-worktrees",
    **dict.fromkeys(["pause", "resume", "cancel", "uncancel", "mcp"], ""),
    "explain": "--json --config",
    "resolve": "--note --dry-run",
    "restore-state": "--dry-run",
    "dispatch-status": "--json",
    "maintenance": "--dry-run --apply --json",
    "dashboard": "--port --host --no-browser --interval",
}
WITH_AN_ARGUMENT = [
    "init",
    "run",
    "config validate",
    "cancel",
    "uncancel",
    "explain",
    "resolve",
    "restore-state",
    "dispatch-status",
]
READ_ONLY = [
    "status",
    "explain",
    "logs",
    "plan",
    "events",
    "report",
    "metrics",
    "capacity",
    "doctor",
    "config validate",
    "dispatch-status",
]


def parameters(name):
    command = get_command(app)
    for word in name.split():
        command = command.commands[word]
    return command.params


def flags(name):
    return {flag for each in parameters(name) for flag in (*each.opts, *each.secondary_opts)}


@pytest.mark.parametrize(("name", "promised"), CONTRACT.items())
def test_every_command_takes_its_flags_and_its_argument(name, promised):
    assert set(promised.split()) <= flags(name)
    assert sum(each.param_type_name == "argument" for each in parameters(name)) == (name in WITH_AN_ARGUMENT)


@pytest.mark.parametrize("name", READ_ONLY)
def test_a_command_that_only_reads_has_json(name):
    assert "--json" in flags(name)


def test_the_manual_has_every_command():
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    assert [name for name in get_command(app).commands if f"`{name}" not in manual] == []


@pytest.mark.parametrize(
    ("line", "code"),
    [
        *(("init", 2), ("init --force --repo nonsense", 2), ("init /no/such/folder", 2), ("init --force --dry-run", 0)),
        ("doctor --config absent.yaml", 1),
        *(("run", 2), ("run --dry-run", 0), ("run --dry-run --label a --issues 1", 2), ("run --dry-run --issues 9", 1)),
        *(("run --dry-run --watch-poll-seconds 301", 2), ("run --dry-run --watch-timeout-seconds 0", 2)),
        *(("run --dry-run --config absent.yaml", 2), ("config validate --config absent.yaml", 2)),
        *(("config validate everything --dry-run --allow-native", 0), ("config validate gibberish", 2)),
        *(("status -v", 0), ("metrics --json", 0), ("metrics --report /no/such/folder/report.md", 0)),
        *(("reconcile --dry-run", 0), ("reconcile --config absent.yaml", 2), ("pause", 0), ("resume", 0)),
        *(("cancel 1", 0), ("cancel 9", 1), ("cancel 0", 2), ("uncancel 1", 1), ("uncancel 9", 1)),
        *(("explain 1", 0), ("explain 9", 1), ("resolve 1 --note x --dry-run", 1), ("resolve 1", 2)),
        *(("restore-state absent.db", 1), ("dispatch-status unknown", 1)),
        *(("maintenance", 0), ("maintenance --apply --dry-run", 2)),
        *(("dashboard --interval 0", 2), ("dashboard --host 0.0.0.0", 2)),
    ],
)
def test_exit_codes(hub, github, line, code):
    github.add_issue("A task")
    hub.cli("run", "--dry-run")
    ran = hub.cli(*line.split(), code=code)
    assert ran.out or ran.err


def test_a_dry_resolve_changes_nothing(site):
    site.agent("exit 1")
    site.allow_tasks("a")
    site.drain()
    site.cli("resolve", "a", "--note", "Again", "--dry-run")
    assert "is empty" in site.cli("resolve", "a", "--note", " ", code=1).err
    assert site.status("a") == "NEEDS_HUMAN"


@pytest.mark.parametrize("program", ["subsched", "agent-scheduler"])
def test_the_version_and_shell_completion(program):
    def printed(*arguments, **env):
        argv = [Path(sys.executable).with_name(program), *arguments]
        return subprocess.run(argv, env=os.environ | env, capture_output=True, text=True, check=True).stdout

    assert printed("--version").startswith("subsched 1.")
    asking = {f"_{program.upper().replace('-', '_')}_COMPLETE": "complete_bash", "COMP_CWORD": "1"}
    assert printed(COMP_WORDS=f"{program} reco", **asking).split() == ["reconcile"]
