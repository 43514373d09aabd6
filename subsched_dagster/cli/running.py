"""The commands that start work: `run`, `up` and `allow`."""

from datetime import timedelta
from typing import Annotated

from typer import Context, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.cli.sessions import announce
from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.text import clock


def run(
    context: Context,
    query: options.Query = None,
    repo: options.Repo = None,
    label: options.Labels = None,
    issues: options.Issues = None,
    manifest: options.Manifest = None,
    config: options.Config = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Queue the tasks, and start nothing.")] = False,
    allow_native: options.Native = False,
    billing_verified: options.Billing = False,
    allow_merge: options.AllowMerge = False,
    watch: Annotated[bool, Option("--watch", help="Also wait for capacity, CI, merges and outages.")] = False,
    watch_poll_seconds: options.PollSeconds = options.DEFAULT_POLL_SECONDS,
    watch_timeout_seconds: Annotated[
        int | None, Option(min=1, max=86400, help="With --watch, start nothing after this long.")
    ] = None,
    allow_rediscovery: Annotated[
        bool,
        Option(
            "--allow-rediscovery", help="Work on a newly queued issue even if an earlier pull request for it is merged."
        ),
    ] = False,
) -> None:
    """Queue the selected tasks and work on them until nothing can move."""
    from subsched_dagster.cli.live import show_tasks
    from subsched_dagster.cli.working import admit_and_queue, work
    from subsched_dagster.operations import control
    from subsched_dagster.operations.request import read_request
    from subsched_dagster.operations.running import Patience
    from subsched_dagster.scheduling.grant import Consents
    from subsched_dagster.views.status import keep_status
    from subsched_dagster.views.watching import selected_views

    request = read_request(
        options.directory(context),
        config=config,
        repo=repo,
        labels=label,
        issues=issues,
        manifest=manifest,
        query=query,
    )
    if query is not None:
        flagged = any(flag is not None for flag in (label, issues, manifest))
        say(f"{'The flags win over the words, and select' if flagged else 'Understood'}: {request}.")
    consents = None if dry_run else Consents(native=allow_native, billing_verified=billing_verified, merge=allow_merge)
    project = admit_and_queue(Home.locate(), request, consents)
    if allow_rediscovery:
        control.rediscover(project, request.effective_selection)
    if consents:
        work(project, request, consents, Patience(watch, watch_timeout_seconds if watch else None, watch_poll_seconds))
    else:
        show_tasks(selected_views(project.situation(), request.selection))
        keep_status(project)
        say("This was a dry run: the tasks are queued, and nothing has started.")


def up(
    context: Context,
    repo: options.Repo = None,
    label: options.Labels = None,
    issues: options.Issues = None,
    manifest: options.Manifest = None,
    config: options.Config = None,
    allow_native: options.Native = False,
    billing_verified: options.Billing = False,
    allow_merge: options.AllowMerge = False,
    port: options.Port = 3000,
    poll_seconds: options.PollSeconds = options.DEFAULT_POLL_SECONDS,
    host: options.Host = "127.0.0.1",
    login: options.Login = False,
    url: options.Url = None,
) -> None:
    """Run the daemon, the board and the UI until stopped. Work starts only with the consent flags."""
    from subsched_dagster.cli.live import show_live
    from subsched_dagster.cli.working import queue
    from subsched_dagster.operations.request import read_request
    from subsched_dagster.operations.running import serve
    from subsched_dagster.runtime.ui_address import UiAddress
    from subsched_dagster.scheduling.grant import Consents

    (address := UiAddress(port, host, login, url)).refuse_open_network()
    request = read_request(
        options.directory(context), config=config, repo=repo, labels=label, issues=issues, manifest=manifest
    )
    consents = Consents(native=allow_native, billing_verified=billing_verified, merge=allow_merge)
    project = request.admit(Home.locate(), consents if allow_native else None, say, needs_tasks=allow_native)
    if request.selection:  # the sensors find what the settings select
        queue(project, request)
    with serve(project, request.selection, consents, address, poll_seconds) as updates:
        announce(project.home, address)
        if not allow_native:
            say("Without --allow-native, this command discovers and shows tasks but starts and merges none.")
        show_live(updates)


def allow(
    context: Context,
    repo: options.Repo = None,
    label: options.Labels = None,
    issues: options.Issues = None,
    manifest: options.Manifest = None,
    config: options.Config = None,
    allow_native: options.Native = False,
    billing_verified: options.Billing = False,
    allow_merge: options.AllowMerge = False,
    duration: Annotated[str | None, Option("--for", help="End the grant after this long, such as 12h.")] = None,
    revoke: Annotated[bool, Option("--revoke", help="End the standing grant. Running work finishes.")] = False,
) -> None:
    """Store a standing grant, for a daemon that something else runs."""
    from subsched_dagster.cli.working import queue
    from subsched_dagster.config.fields import parse_seconds
    from subsched_dagster.operations import grants
    from subsched_dagster.operations.request import read_request
    from subsched_dagster.scheduling.grant import Consents

    if revoke:
        say("Revoked." if grants.revoke(options.project_here(context)) else "There is no standing grant.")
        return
    try:
        lasts = timedelta(seconds=parse_seconds(duration)) if duration is not None else None
    except ValueError as error:
        raise InvalidInput(f"--for: {error}") from None
    request = read_request(
        options.directory(context), config=config, repo=repo, labels=label, issues=issues, manifest=manifest
    )
    consents = Consents(native=allow_native, billing_verified=billing_verified, merge=allow_merge)
    project = request.admit(Home.locate(), consents, say)
    if request.selection:
        queue(project, request)
    grant = grants.allow(project, consents, request.selection, lasts)
    until = clock(grant.expires_at) if grant.expires_at else "`subsched allow --revoke`"
    say(f"A daemon may work on {request.effective_selection} until {until}.")
