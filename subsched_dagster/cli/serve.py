"""`subsched serve`."""

from contextlib import suppress
from enum import StrEnum
from typing import Annotated

from typer import Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.cli.sessions import announce
from subsched_dagster.home import Home


class Part(StrEnum):
    DAEMON = "daemon"
    UI = "ui"


def serve(
    only: Annotated[Part | None, Option(case_sensitive=False, help="Run one part, as a container does.")] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs --login, or --only ui.")
    ] = "127.0.0.1",
    port: options.Port = 3000,
    login: options.Login = False,
    url: options.Url = None,
) -> None:
    """Run the daemon and the UI for all projects, until stopped. Work starts under `subsched allow`."""
    from subsched_dagster.operations.serving import serve_home
    from subsched_dagster.runtime.ui_address import UiAddress

    home, address = Home.locate(), UiAddress(port, host, login, url)
    with suppress(KeyboardInterrupt):
        ui = None if only is Part.DAEMON else address
        serve_home(home, with_daemon=only is not Part.UI, ui=ui, ready=lambda: announce(home, address), say=say)
