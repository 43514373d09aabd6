"""`subsched serve`."""

from contextlib import suppress
from enum import StrEnum
from typing import Annotated

from typer import Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.home import Home


class Part(StrEnum):
    DAEMON = "daemon"
    UI = "ui"


def serve(
    only: Annotated[Part | None, Option(case_sensitive=False, help="Run one part, as a container does.")] = None,
    host: Annotated[str, Option(help="With --only ui, where it listens. The UI has no login.")] = "127.0.0.1",
    port: options.Port = 3000,
) -> None:
    """Run the daemon and the UI for all projects, until stopped. Work starts under `subsched allow`."""
    from subsched_dagster.operations.serving import serve_home

    with suppress(KeyboardInterrupt):
        ui = None if only is Part.DAEMON else (host, port)
        serve_home(Home.locate(), with_daemon=only is not Part.UI, ui=ui, say=say)
