"""Writes what agent-scheduler leaves in a checkout."""

import json

from tests.rig.site import git

THEN = "2026-01-05T16:20:22.181499+00:00"
_NULLS = """current_agent last_dispatched_agent worktree pr updated_at run_started_at needs_human_reason
    needs_human_reason_code dispatch_status dispatch_stage dispatch_model dispatch_effort"""
_COUNTERS = """attempt agent_switches actual_agent_switches capacity_events verification_failures review_cycles
    plan_revisions"""


def old_task(number, status="READY", **fields):
    """As 0.3.5 writes it. 0.6.1 adds `ci_result`, `completion_kind` and `resolution_note`."""
    return {
        **dict.fromkeys(_NULLS.split()),
        **dict.fromkeys(_COUNTERS.split(), 0),
        "task_id": f"github-{number}",
        "issue_number": number,
        "title": f"Task {number}",
        "status": status,
        "labels": ["ai-ready"],
        "dependencies": [],
        "description": "",
        "per_agent_failures": {},
        "plan_approved": False,
        **fields,
    }


def write_state(site, *tasks, paused=False, capacities=()):
    (path := site.root / ".ai/scheduler.json").parent.mkdir(exist_ok=True)
    state = {"schema_version": 1, "revision": 7, "paused": paused, "tasks": tasks, "capacities": capacities}
    path.write_text(json.dumps(state, indent=2, sort_keys=True))
    return path


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def old_worktree(site, number, committed=None, message="Work", uncommitted=None):
    path = site.root / f".ai/worktrees/issue-{number}"
    git(site.root, "worktree", "add", "-q", "-b", f"subsched/issue-{number}", path)
    if committed:
        write(path, committed)
        git(path, "add", "--", *committed)
        git(path, "commit", "-qm", message)
    write(path, uncommitted or {})
    return path


def old_pull_request(site, number):
    branch = f"subsched/issue-{number}"
    git(site.root, "push", "-q", "origin", branch)
    return site.github.add_pull(branch, f"Task {number} (#{number})", f"Implements work for #{number}.")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}
