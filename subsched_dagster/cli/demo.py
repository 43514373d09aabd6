"""`subsched demo`."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.cli.sessions import announce
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.text import count

if TYPE_CHECKING:
    from subsched_dagster.operations.request import Request
    from subsched_dagster.project import Project
    from subsched_dagster.runtime.ui_address import UiAddress
    from subsched_dagster.views.watching import Progress


def demo(
    directory: Annotated[Path | None, Option("--dir", help="Where to put repo/ and home/.")] = None,
    ui: Annotated[bool, Option(help="Serve the board until Ctrl-C. Without it, the demo answers for you.")] = True,
    port: Annotated[int | None, Option(min=1, max=65535, help="By default, the first free one from 3000.")] = None,
    host: options.Host = "127.0.0.1",
    login: options.Login = False,
    url: options.Url = None,
) -> None:
    """Run a small night in a scratch repository, and deal with its morning. Needs no account and no Docker."""
    from subsched_dagster.cli.working import admit_and_queue
    from subsched_dagster.demo.scenario import MANIFEST, create_repository
    from subsched_dagster.operations.request import read_request
    from subsched_dagster.runtime.daemon import port_is_free
    from subsched_dagster.runtime.ui_address import UiAddress
    from subsched_dagster.scheduling.grant import Consents

    address = UiAddress(port or next(filter(port_is_free, range(3000, 3100)), 3000), host, login, url)
    address.refuse_open_network()
    directory = (directory or Path(tempfile.mkdtemp(prefix="subsched-demo-"))).resolve()
    repository = create_repository(directory / "repo", slowly=ui)
    say("The agents in this demo are scripted: no model is called. Dagster, git and the gate are real.", "bold")
    request = read_request(repository, manifest=repository / MANIFEST)
    project = admit_and_queue(Home.at(directory / "home"), request, Consents(native=True))
    if ui:
        _with_the_board(project, request, address)
    else:
        _unattended(project, request)


def _with_the_board(project: "Project", request: "Request", address: "UiAddress") -> None:
    from subsched_dagster.cli.live import show_live
    from subsched_dagster.operations.running import serve
    from subsched_dagster.scheduling.grant import Consents

    def narrated(updates: Iterable["Progress"]) -> Iterator["Progress"]:
        said = set()
        for progress in updates:
            yield progress
            asking = sum(view.task.needs_human for view in progress.views)
            if all(view.task.complete for view in progress.views) and "done" not in said:
                said.add("done")
                _show_result(project)
                say(f"\nThe board stays at {address.board} until Ctrl-C.", "bold")
            elif asking and not progress.can_move(watch=False) and "morning" not in said:
                said.add("morning")
                say(f"\nIt is morning, with {count(asking, 'task')} for you to deal with at {address.board}", "bold")

    granted = serve(project, request.selection, Consents(native=True), address, options.DEFAULT_POLL_SECONDS)
    with suppress(KeyboardInterrupt), granted as updates:
        announce(project.home, address, open_browser=sys.stdout.isatty())
        say(f"Dagster draws the backlog at {address.board}lineage")
        show_live(narrated(updates))


def _unattended(project: "Project", request: "Request") -> None:
    from subsched_dagster.cli.working import work
    from subsched_dagster.demo.scenario import answer
    from subsched_dagster.operations.running import Patience
    from subsched_dagster.runtime.daemon import Daemon
    from subsched_dagster.scheduling.grant import Consents

    daemon = Daemon(project.home, project.store)
    with daemon.in_use():
        for _ in range(3):  # the night, the morning, and one to spare for a demo that was interrupted
            work(project, request, Consents(native=True), Patience(watch=True))
            tasks = project.situation().tasks.values()
            if all(task.complete for task in tasks):
                _show_result(project)
                return
            say("\nIt is morning. There is no UI, so the demo answers for you:", "bold")
            for said in filter(None, [answer(project, task) for task in tasks]):
                say(said)
    raise SubschedError(f"the demo did not finish; the daemon's log is {daemon.log}")


def _show_result(project: "Project") -> None:
    from subsched_dagster.forges.local import BRANCH
    from subsched_dagster.workspace.git import Git

    root = project.checkout.root
    say(f"\n{BRANCH} in {root}:\n{Git(root)('log', '--oneline', BRANCH)}")
