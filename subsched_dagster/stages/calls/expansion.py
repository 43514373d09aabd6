"""Reads the tasks that a manifest task adds by writing a manifest of its own."""

import os

from subsched_dagster.config.waves import is_issue_ref
from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.base import Base
from subsched_dagster.forges.registry import kind_of
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.stages.context import Context
from subsched_dagster.workspace import files
from subsched_dagster.workspace.tree import Tree

NEW_TASKS = ".ai/new-tasks.json"


def added_tasks(context: Context, base: Base) -> dict[str, Spec]:
    project, parent = context.project, context.task
    workspace = context.workspace.path
    if (text := files.read_text(workspace, NEW_TASKS)) is None:
        return {}
    # These take a tenth of a run's start to import, and few tasks add any.
    from subsched_dagster.config.manifest import parse_added_tasks
    from subsched_dagster.forges.specs import manifest_specs

    if os.lstat(workspace / NEW_TASKS).st_size > files.MAX_READ_BYTES:
        raise InvalidInput(f"{NEW_TASKS} is larger than {files.MAX_READ_BYTES >> 10} KiB")
    queued, origin = project.situation().tasks, parent.spec.origin or parent.key
    manifest = parse_added_tasks(NEW_TASKS, text, queued.keys())
    specs = manifest_specs(manifest, Tree(project.repository.git, base.commit), {})
    # This text is a sandbox's, so it may not steer what the operator's token reads.
    if any(entry.github_issue for entry in manifest.tasks) or any(
        is_issue_ref(ref) for spec in specs.values() for ref in spec.depends_on
    ):
        raise InvalidInput(f"{NEW_TASKS} may not name {kind_of(project.settings).name} issues")
    limit = project.settings.waves.max_added_tasks
    if len(specs) + sum(task.spec.origin == origin for task in queued.values()) > limit:
        raise InvalidInput(f"{NEW_TASKS} would take {origin} past {limit} added tasks (waves.max_added_tasks)")
    after = 1 + max(task.spec.position for task in queued.values())
    return {
        key: spec.but(
            origin=origin,
            position=after + spec.position,
            depends_on=tuple(dict.fromkeys([parent.key, *spec.depends_on])),
        )
        for key, spec in specs.items()
    }
