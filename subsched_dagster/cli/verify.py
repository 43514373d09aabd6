"""The `verify` command."""

import json
import sys
from typing import Annotated

from typer import Context, Exit, Option

from subsched_dagster.cli.options import Config, Json, Native, directory
from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.text import printable, tail


def verify(
    context: Context,
    base: Annotated[
        str | None, Option(metavar="REF", help="Judge what has changed since this. [default: the merge base]")
    ] = None,
    head: Annotated[str, Option(metavar="REF", help="The commit to judge.")] = "HEAD",
    config: Config = None,
    allow_native: Native = False,
    as_json: Json = False,
) -> None:
    """Judge a change by its tests, as a task's is. Exits with 1 if the gate fails or the tests are weakened."""
    from subsched_dagster.operations import verifying

    if not allow_native:
        raise InvalidInput("`verify` runs the gate's commands on both commits, so it needs --allow-native")
    found = verifying.verify(
        Home.locate(), directory(context), base, head, config, lambda text: print(text, file=sys.stderr)
    )
    if as_json:
        print(json.dumps(found.evidence.model_dump(mode="json", exclude={"changes_code"}), indent=2))
    else:
        parts = [tail(found.output, 2000), "\n".join(found.evidence.lines()), f"All the output is in {found.log}"]
        print(printable("\n" + "\n\n".join(filter(None, parts))))
    if not found.evidence.acceptable:
        raise Exit(1)
