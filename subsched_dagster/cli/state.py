"""The commands that replace the store: `restore-state` and `move-store`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from subsched_dagster.cli.display import say
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home


def restore_state(
    file: Annotated[Path | None, Argument(help="The backup. Without it, they are listed, newest first.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the backup, and change nothing.")] = False,
) -> None:
    """Replace the store with a backup, and keep the former one aside."""
    from subsched_dagster.operations.upkeep.restoring import restore
    from subsched_dagster.store import backups

    home = Home.locate()
    if file is None:
        if not (found := backups.listed(home)):
            raise SubschedError(f"there is no backup in {home.backups}; to start afresh, move {home.path} away")
        print(*found, sep="\n")
        return
    draft, kept = restore(home, file if file.exists() or file.parent.name else home.backups / file, dry=dry_run)
    verb = "Would restore" if dry_run else "Restored"
    say(f"{verb} {draft.tasks} tasks; {draft.caught_up} of them have moved on since the backup, and keep that state.")
    if kept:
        say(f"The former store is in {kept}.")
    if not dry_run:
        say("No grant is restored: `subsched run`, `up` or `allow` goes on with the work.")


def move_store() -> None:
    """Move the SQLite store to the PostgreSQL database in SUBSCHED_DATABASE_URL."""
    from subsched_dagster.operations.upkeep.restoring import move_to_postgres

    moved = move_to_postgres(Home.locate())
    say(f"Moved to {moved.to}: {', '.join(f'{count} {name}' for name, count in moved.counts.items())}.")
    say(f"The former store is in {moved.former}. From now on, every command needs SUBSCHED_DATABASE_URL.")
