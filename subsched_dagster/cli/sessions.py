"""`subsched sessions`, and the lines with which a command says where its UI is."""

import io
import json
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.text import clock, count

if TYPE_CHECKING:
    from subsched_dagster.runtime.ui_address import UiAddress

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def show(context: Context, as_json: options.Json = False) -> None:
    """List the browsers that are signed in to a UI with --login."""
    from subsched_dagster.runtime.sessions import Sessions

    if context.invoked_subcommand:
        return
    found = Sessions(Home.locate()).listed()
    if as_json:
        print(json.dumps({"sessions": [each.model_dump(mode="json") for each in found]}, indent=2))
    else:
        lines = (
            f"{each.id}  {each.created_at.astimezone():%d %b} {clock(each.created_at)}  {each.browser}"
            for each in found
        )
        say("\n".join(lines) or "No browser is signed in. `subsched sessions link` prints a link.")


@app.command()
def link(url: options.Url = None) -> None:
    """Print a link, and its QR code, that signs one browser in."""
    from subsched_dagster.runtime.ui_address import origin_of

    _show_link(Home.locate(), url and origin_of(url))


@app.command()
def revoke(
    session_id: Annotated[str | None, Argument(metavar="ID", help="As `subsched sessions` lists it.")] = None,
    everyone: Annotated[bool, Option("--all", help="End every session, and every unused link.")] = False,
) -> None:
    """Sign a browser out."""
    from subsched_dagster.runtime.sessions import Sessions

    if everyone == (session_id is not None):
        raise InvalidInput("name one session, or give --all")
    if session_id is None:
        say(f"Ended {count(Sessions(Home.locate()).revoke_all(), 'session')}.")
    else:
        Sessions(Home.locate()).revoke(session_id)
        say(f"The session {session_id} has ended.")


def announce(home: Home, address: "UiAddress", *, open_browser: bool = False) -> None:
    """Say where the board and Dagster's UI are, and how to sign in if that is needed."""
    import webbrowser

    from subsched_dagster.runtime.sessions import Sessions
    from subsched_dagster.runtime.ui_address import EVERYWHERE, LOOPBACK

    if address.login:
        _show_link(home, address.origin)
        if address.host == EVERYWHERE and not address.url:
            say(
                "For a phone, give this machine's address: subsched sessions link --url http://ADDRESS:"
                + str(address.port)
            )
        if address.host not in (LOOPBACK, "localhost") and not address.origin.startswith("https:"):
            say("This is plain HTTP, so use it only on a private network, such as a VPN.", "yellow")
    say(f"The board is at {address.board}", "bold")
    say(f"The UI is at {address.origin}, with Dagster's own pages. Ctrl-C stops.")
    if open_browser:
        webbrowser.open(Sessions(home).new_link(address.origin) if address.login else address.board)


def _show_link(home: Home, origin: str | None) -> None:
    import segno

    from subsched_dagster.runtime.sessions import LINK_LASTS, Sessions

    address, minutes = Sessions(home).new_link(origin), LINK_LASTS.seconds // 60
    if (sys.stdout.encoding or "utf").lower().startswith("utf"):  # the code is drawn with block characters
        segno.make_qr(address).terminal(out=(code := io.StringIO()), compact=True, border=2)
        say(code.getvalue().rstrip("\n"), "bright_white on black")
    say(f"This signs one browser in, within {minutes} minutes. `subsched sessions link` prints another link.")
    say(address, "bold")
