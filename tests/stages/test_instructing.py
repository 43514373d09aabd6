from types import SimpleNamespace

from subsched_dagster.agents.instructions.briefing import FOLDER
from subsched_dagster.sandbox.base import Command
from subsched_dagster.stages.branches.foundation import fetch_foundation
from subsched_dagster.stages.calls.instructing import instructed
from subsched_dagster.stages.context import Context


def test_a_stacked_task_is_not_instructed_by_the_open_pull_request_beneath_it(hub, github):
    github.commit("main", {"CLAUDE.md": "@style.md", "style.md": "Merged."})
    hub.agent('echo "Unmerged $SUBSCHED_TASK." > style.md')
    hub.configure(dependencies={"start": "stacked"})
    github.add_issue("First")
    github.add_issue("Second", blocked_by=[1])
    hub.allow()
    assert set(hub.drain().values()) == {"READY_FOR_REVIEW"}
    hub.configure(agents={"codex": {"enabled": False}})
    project = hub.project
    task = project.task("2")
    base = fetch_foundation(project, task)
    assert project.repository.git("show", f"{base.commit}:style.md") == "Unmerged 1."
    context = Context(project, SimpleNamespace(task=task, agent="codex", slot=None), journal=None)
    with instructed(context, Command(("codex",), context.workspace.path, context.owner, 1), base) as command:
        assert "Merged." in (command.shown[FOLDER] / "AGENTS.md").read_text()
    assert not command.shown[FOLDER].exists()
