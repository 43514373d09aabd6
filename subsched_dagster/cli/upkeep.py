"""The `reconcile` and `maintenance` commands."""

from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.errors import InvalidInput
from subsched_dagster.text import display

if TYPE_CHECKING:
    from subsched_dagster.operations.upkeep.maintenance import Maintenance

DryRun = Annotated[bool, Option("--dry-run", help="Say what would change, and change nothing.")]


def reconcile(
    context: Context,
    repo: options.Repo = None,
    config: options.Config = None,
    dry_run: DryRun = False,
    prune: Annotated[bool, Option("--prune-worktrees", help="Then do what `maintenance --apply` does.")] = False,
    json: options.Json = False,
) -> None:
    """Record which pull requests have been merged or closed."""
    from subsched_dagster.operations.request import check_repo_flag
    from subsched_dagster.operations.upkeep import reconciling

    check_repo_flag(repo)
    result = reconciling.reconcile(options.project_here(context, config, repo), dry_run=dry_run, prune=prune)
    if json:
        print(result.model_dump_json(indent=2))
        return
    for item in result.items:
        say(f"#{item.issue_number} (PR #{item.pr}) {item.from_status} -> {item.action}: {item.reason}")
    counts = f"{result.reconciled_complete} complete, {result.reconciled_needs_human} for a human"
    say(f"{'Would reconcile' if dry_run else 'Reconciled'}: {counts}, {result.unchanged} unchanged.")
    if result.pruned:
        _show_removals(result.pruned)


def maintenance(
    context: Context,
    dry_run: DryRun = False,
    apply: Annotated[bool, Option("--apply", help="Remove things. Without it, this is a dry run.")] = False,
    json: options.Json = False,
) -> None:
    """Remove merged workspaces, old logs and old runs. Unmerged work is never removed."""
    from subsched_dagster.operations.upkeep.maintenance import maintain

    if dry_run and apply:
        raise InvalidInput("choose one of --dry-run and --apply")
    result = maintain(options.project_here(context), dry_run=not apply)
    if json:
        print(result.model_dump_json(indent=2))
        return
    _show_removals(result)
    if not apply:
        say("`subsched maintenance --apply` does it.")


def _show_removals(result: "Maintenance") -> None:
    """Print what maintenance has removed and kept, or what it would."""
    verb, history = "Would remove" if result.dry_run else "Removed", result.history
    for folder in result.worktrees:
        what = f"{folder.path} ({display(folder.key)})"
        say(f"Kept {what}: {folder.kept_because}" if folder.kept_because else f"{verb} {what}")
    say(
        f"{verb} {history.logs} logs ({history.log_bytes / 2**20:.1f} MiB), {history.reports} reports, "
        f"{history.cached_replies} cached replies and {history.runs} Dagster runs."
    )
