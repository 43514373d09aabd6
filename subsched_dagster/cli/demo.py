"""`subsched demo`."""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from subsched_dagster.cli.display import say
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home


def demo(
    directory: Annotated[Path | None, Option("--dir", help="Where to put repo/ and home/.")] = None,
    ui: Annotated[bool, Option(help="Serve the UI, and stay until Ctrl-C.")] = True,
) -> None:
    """Run a small backlog in a scratch repository. Needs no account and no Docker."""
    from subsched_dagster.cli.working import admit_and_queue, work
    from subsched_dagster.demo.scenario import MANIFEST, create_repository
    from subsched_dagster.forges.local import BRANCH
    from subsched_dagster.operations.request import read_request
    from subsched_dagster.operations.running import Patience
    from subsched_dagster.runtime.daemon import Daemon, port_is_free
    from subsched_dagster.scheduling.grant import Consents
    from subsched_dagster.workspace.git import Git

    directory = (directory or Path(tempfile.mkdtemp(prefix="subsched-demo-"))).resolve()
    repository = create_repository(directory / "repo")
    say("The agents in this demo are scripted: no model is called. Dagster, git and the gate are real.", "bold")
    consents, request = Consents(native=True), read_request(repository, manifest=repository / MANIFEST)
    project = admit_and_queue(Home.at(directory / "home"), request, consents)
    daemon = Daemon(project.home, project.store)
    with ExitStack() as stack:
        if ui:
            port = next(filter(port_is_free, range(3000, 3100)), 3000)
            stack.enter_context(daemon.in_use())
            server = stack.enter_context(daemon.serving_ui(port))
            say(f"Watch it at http://127.0.0.1:{port}/asset-groups", "bold")
        work(project, request, consents, Patience(watch=True))
        if not all(task.complete for task in project.situation().tasks.values()):
            raise SubschedError(f"the demo did not finish; the daemon's log is {daemon.log}")
        say(f"\n{BRANCH} in {repository}:\n{Git(repository)('log', '--oneline', BRANCH)}")
        if ui:
            say(f"\nThe UI stays at http://127.0.0.1:{port} until Ctrl-C.", "bold")
            with suppress(KeyboardInterrupt):
                server.wait()
