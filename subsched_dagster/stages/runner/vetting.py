"""Decides which of an issue's text may reach an agent."""

from subsched_dagster.forges.remarks import asks_for_something, command_in
from subsched_dagster.lifecycle.task import Brief, Task
from subsched_dagster.project import Project
from subsched_dagster.text import head

MAX_COMMENTS, MAX_COMMENT = 30, 10_000


def vet(project: Project, task: Task) -> Brief | None:
    """Return the issue's text and comments for an agent. None unless a writer wrote or approved this very text."""
    return _unvetted_brief(project, task) if _is_vouched_for(project, task) else None


def corrected_brief(project: Project, task: Task) -> Brief | None:
    """Return the same, but only if it has corrections. Most have none, and then nobody's standing is asked for."""
    brief = _unvetted_brief(project, task)
    return brief if corrections(task, brief) and _is_vouched_for(project, task) else None


def _is_vouched_for(project: Project, task: Task) -> bool:
    is_approved = task.approvals.text == task.spec.digest
    return is_approved or project.forge.people.vouched_for(task.key, task.spec, selecting_labels(project))


def _unvetted_brief(project: Project, task: Task) -> Brief:
    # A manifest's pass has no use for the Markdown parser.
    from subsched_dagster.forges.markup import visible

    people, spec = project.forge.people, task.spec
    said = (visible(comment.body or "") for comment in people.comments(task.key) if not comment.is_ours)
    comments = [head(text, MAX_COMMENT) for text in said if text and not command_in(text)]
    return Brief(
        title=visible(spec.title) or task.name, body=visible(spec.body), comments=tuple(comments[-MAX_COMMENTS:])
    )


def selecting_labels(project: Project) -> set[str]:
    """Return the labels by which a writer asks for an issue to be worked on."""
    grants, settings = project.situation(whole=False).grants, project.settings
    return {*settings.forge.include_labels, *(label for grant in grants for label in grant.selecting(settings).labels)}


def corrections(task: Task, brief: Brief) -> list[str]:
    """Return what the issue now says that the last agent was not given. Thanks and other talk correct nothing."""
    new = [text for digest, text in brief.passages.items() if task.briefed and digest not in task.briefed]
    return [text for text in new if text not in brief.comments or asks_for_something(text)]
