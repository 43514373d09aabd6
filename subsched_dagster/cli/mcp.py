"""`subsched mcp`, and `dispatch-status` for the runs that it starts."""

from typing import Annotated

from typer import Argument, Context

from subsched_dagster.cli import interrupts, options
from subsched_dagster.cli.display import say
from subsched_dagster.errors import SubschedError


def mcp(context: Context) -> None:
    """Serve the Model Context Protocol on stdin and stdout."""
    try:
        from subsched_dagster.mcp_server.server import build_server
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "mcp":
            raise
        raise SubschedError(
            "this needs version 2 of the MCP SDK; install subsched-dagster with its [mcp] extra, "
            "or run: pip install 'mcp>=2.4'"
        ) from None
    interrupts.exit_at_once()  # unwinding would wait for the thread that reads stdin
    build_server(options.directory(context).resolve()).run()


def dispatch_status(
    context: Context,
    run_id: Annotated[str, Argument(help="As subsched_trigger_dispatch returned it.")],
    as_json: options.Json = False,
) -> None:
    """Show whether a run that MCP started is starting, running, succeeded, failed or stale."""
    from subsched_dagster.operations.dispatch_runs import dispatch_run

    run = dispatch_run(options.project_here(context), run_id)
    if as_json:
        print(run.model_dump_json(indent=2, ensure_ascii=True))
    else:
        say(f"{run.run_id}: {run.status}" + (f", with exit code {run.exit_code}" if run.exit_code else ""), "bold")
        say(f"The end of {run.log_path}:\n{run.output}".rstrip())
