"""The command `merge`."""

from typing import Annotated

from typer import Argument, Context, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.errors import InvalidInput

_POLL_SECONDS = 5


def merge(
    context: Context,
    keys: Annotated[
        list[str] | None, Argument(metavar="[KEY]...", parser=options.task_key, help="The issues' numbers.")
    ] = None,
    every: Annotated[bool, Option("--all", help="Every pull request that is ready for review.")] = False,
    watch: Annotated[bool, Option("--watch", help="Also wait for CI, a merge queue and outages.")] = False,
    resume: Annotated[bool, Option("--resume", help="Go on, after a red base has stopped the merging.")] = False,
    revert: Annotated[
        bool, Option("--revert", help="Open a pull request that reverts what left the base red.")
    ] = False,
) -> None:
    """Gate pull requests together on the newest base, and merge those very heads."""
    from subsched_dagster.cli.working import land
    from subsched_dagster.operations import merging
    from subsched_dagster.operations.running import Patience
    from subsched_dagster.stages.train.reverting import propose_revert
    from subsched_dagster.views.status import keep_status

    if sum(map(bool, (keys, every, revert))) > 1 or (revert and resume) or not (keys or every or resume or revert):
        raise InvalidInput("name the issues whose pull requests to merge, or give one of --all, --resume and --revert")
    project = options.project_here(context)
    if resume:
        say(merging.resume(project))
    if revert:
        say(f"The revert is at {propose_revert(project)}. Merge it, and then run `subsched merge --resume`.")
    if every:
        tasks, left_out = merging.all_ready(project.situation())
        keys = [task.key for task in tasks]
        for line in left_out or ([] if keys else ["No pull request is ready for review."]):
            say(line, "yellow")
    if keys:
        say(merging.ask(project, keys))
        land(project, keys, Patience(watch, poll_seconds=_POLL_SECONDS))
    keep_status(project)
