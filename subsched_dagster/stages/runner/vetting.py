"""Decides which of an issue's text may reach an agent."""

from subsched_dagster.lifecycle.task import Brief, Task
from subsched_dagster.project import Project
from subsched_dagster.text import head

COMMAND = "/subsched"
MAX_COMMENTS, MAX_COMMENT = 30, 10_000


def vet(project: Project, task: Task) -> Brief | None:
    """Return the issue's text and comments for an agent. None unless a writer wrote or approved this very text."""
    # A manifest's pass has no use for the Markdown parser.
    from subsched_dagster.forges.markup import visible

    people, spec = project.forge.people, task.spec
    if task.approvals.text != spec.digest:
        labels = {*project.settings.forge.include_labels}
        labels |= {
            label for grant in project.board(whole=False).grants for label in grant.selecting(project.settings).labels
        }
        if not people.vouched_for(task.key, spec, labels):
            return None
    said = (visible(comment.body or "") for comment in people.comments(task.key) if not comment.is_ours)
    comments = [head(text, MAX_COMMENT) for text in said if text and not text.startswith(COMMAND)]
    return Brief(
        title=visible(spec.title) or task.name, body=visible(spec.body), comments=tuple(comments[-MAX_COMMENTS:])
    )
