"""The list of commands."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from subsched_dagster.cli import capacity, config, demo, login, mcp, metrics, plan, running, setup, state, tasks, upkeep

app = Typer(
    help="Turn labelled GitHub issues into verified pull requests, on flat-rate coding-agent subscriptions.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def options(
    context: Context,
    repository: Annotated[Path, Option(help="Act on the repository in this directory.")] = Path(),
) -> None:
    context.obj = repository


for command in (
    *(setup.init, login.login, setup.doctor),
    *(running.run, running.up, running.allow),
    *(
        plan.plan,
        tasks.status,
        tasks.events,
        tasks.report,
        tasks.pause,
        tasks.resume,
        tasks.cancel,
        tasks.uncancel,
        tasks.resolve,
        tasks.approve,
        tasks.pick,
        tasks.checkout,
    ),
    *(*metrics.COMMANDS, *upkeep.COMMANDS, *mcp.COMMANDS),
    state.restore_state,
    demo.demo,
):
    app.command()(command)
app.add_typer(config.app, name="config")
app.add_typer(capacity.app, name="capacity")
app.add_typer(setup.isolation, name="isolation")
