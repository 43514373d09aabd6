"""`subsched metrics`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say, warn


def metrics(
    context: Context,
    as_json: options.Json = False,
    report: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="Also write Markdown, with a timeline, to this file.")
    ] = None,
) -> None:
    """Show how much was delivered, how reliably, and what it took in time and quota."""
    options.collect_rarely()
    from subsched_dagster.views.metrics import metrics as measure
    from subsched_dagster.views.metrics_report import markdown, sections

    project = options.project_here(context)
    found = measure(project)
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        for title, rows in sections(found).items():
            say(title, "bold")
            for name, value in rows.items():
                say(f"  {name:<28}{value}")
    if report:
        try:
            report.write_text(markdown(project, found), encoding="utf-8")
        except OSError as error:
            warn(f"The report was not written to {report}: {error.strerror}")
        else:
            warn(f"The report is at {report}.")
