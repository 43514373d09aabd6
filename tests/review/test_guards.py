from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from subsched_dagster.config.settings import Settings
from subsched_dagster.workspace.guards import covers
from tests.review.scripts import by_stage, first, settle
from tests.rig.site import git

BRANCH = "subsched/issue-1"


def held(hub, github, script):
    by_stage(hub, implementation=script)
    github.add_issue("A task")
    hub.allow()
    assert hub.drain() == {"1": "NEEDS_HUMAN"}
    assert github.tip(BRANCH) is None
    return hub.reason(1)


@pytest.mark.parametrize(
    ("path", "protected"),
    [
        *((path, True) for path in (".github/workflows/ci.yml", "subsched.yaml", "pkg/.claude/settings.json")),
        *((path, True) for path in ("CLAUDE.local.md", "pkg/AGENTS.override.md", ".agents/skills/a/SKILL.md")),
        *((path, False) for path in (".github/CODEOWNERS", "examples/subsched.yaml", "src/claude.py")),
    ],
)
def test_t4_what_is_protected_by_default(path, protected):
    assert any(covers(pattern, path) for pattern in Settings().protected_paths) is protected


def test_t4_a_protected_path_is_held_until_the_operator_approves(hub, github):
    assert "protected docs/agents.md" in held(hub, github, "mkdir docs; echo x > docs/agents.md")
    hub.cli("approve", 1)
    github.commit("main", {"other.txt": "new"})
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}


@pytest.mark.parametrize(
    ("leak", "place"),
    [
        ("echo {} > f; echo clean > e; echo clean > g", "f"),
        ("touch f; echo {}", "its title, plan, summary or review"),
        ("echo {} > 'ü f'; git add .; git commit -qm Add; rm *' f'; echo > f", "ü f"),
        ("touch f; git add f; git commit -qm {}", "a commit's message"),
    ],
)
def test_t4_a_credential_is_held_cannot_be_approved_and_leaves_no_trace(hub, github, leak, place):
    reason = held(hub, github, first(leak.format(github.token), "echo clean > f"))
    assert f"one of your credentials, in {place};" in reason
    hub.cli("approve", 1, code=1)
    hub.cli("resolve", 1, "--note", "Remove it")
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}
    hub.poll()
    published = [
        git(github.bare, "log", "-p", BRANCH),
        github.pulls[2].body,
        *(each.body for each in github.comments(1)),
    ]
    assert github.token not in str(published)


def test_a_change_past_the_size_cap_is_held(hub, github):
    hub.configure(max_diff_lines=10)
    assert "11 lines" in held(hub, github, "seq 11 > f")


def test_an_approval_from_before_the_hold_approves_nothing(hub, github):
    by_stage(hub, implementation="echo x > AGENTS.md")
    github.add_issue("A task")
    github.comment(1, "/subsched approve")
    hub.allow()
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=1)):
        hub.drain()
        assert settle(hub) == {"1": "NEEDS_HUMAN"}
