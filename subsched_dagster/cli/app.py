"""Lists the commands, in the order that `--help` shows them."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option, Typer

from subsched_dagster.cli import (
    capacity,
    config,
    demo,
    login,
    looking,
    mcp,
    merge,
    metrics,
    plan,
    projects,
    running,
    serve,
    sessions,
    setup,
    state,
    tasks,
    upkeep,
    verify,
)

app = Typer(
    help="Turn labelled GitHub or Gitea issues into verified pull requests, on flat-rate coding-agent subscriptions.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"subsched {version('subsched-dagster')}")
        raise Exit


@app.callback()
def options(
    context: Context,
    repository: Annotated[Path, Option(help="Act on the repository in this directory.")] = Path(),
    _version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    context.obj = repository


_COMMANDS: tuple[Callable[..., None], ...] = (
    *(setup.init, login.login, setup.doctor),
    *(running.run, running.up, running.allow, serve.serve),
    *(plan.plan, looking.status, looking.explain, looking.logs, looking.events, looking.report, looking.dashboard),
    *(
        tasks.pause,
        tasks.resume,
        tasks.cancel,
        tasks.uncancel,
        tasks.resolve,
        tasks.approve,
        tasks.pick,
        tasks.checkout,
        merge.merge,
    ),
    verify.verify,
    *(metrics.metrics, upkeep.reconcile, upkeep.maintenance, state.restore_state, state.move_store),
    *(mcp.mcp, mcp.dispatch_status, demo.demo),
)
for command in _COMMANDS:
    app.command()(command)
app.add_typer(config.app, name="config")
app.add_typer(capacity.app, name="capacity")
app.add_typer(projects.app, name="projects")
app.add_typer(sessions.app, name="sessions")
app.add_typer(setup.isolation, name="isolation")
