"""`subsched config`."""

import json
from typing import Annotated

from typer import Context, Option, Typer

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say

app = Typer(help="Work with the settings.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def validate(
    context: Context,
    query: options.Query = None,
    repo: options.Repo = None,
    label: options.Labels = None,
    issues: options.Issues = None,
    manifest: options.Manifest = None,
    config: options.Config = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check for a run that only queues.")] = False,
    allow_native: Annotated[bool, Option("--allow-native", help="Check for a run that starts work.")] = False,
    as_json: options.Json = False,
) -> None:
    """Check the settings and a manifest, offline, and print the effective settings."""
    import yaml

    from subsched_dagster.config.manifest import bare_task_warnings
    from subsched_dagster.operations.request import read_request
    from subsched_dagster.views.settings import effective_settings, obstacles_to_running

    request = read_request(
        options.directory(context),
        config=config,
        repo=repo,
        labels=label,
        issues=issues,
        manifest=manifest,
        query=query,
    )
    settings, path, selection = request.settings, request.described.settings_file, request.effective_selection
    effective = effective_settings(settings, request.described.repo)
    mode = "dry-run" if dry_run else "native" if allow_native else None
    notes = obstacles_to_running(settings) if mode == "native" else []
    notes += bare_task_warnings(request.manifest.tasks) if request.manifest else []
    if as_json:
        source = str(path) if path.exists() else None
        facts = {"settings_file": source, "selection": str(selection), "mode": mode, "notes": notes}
        print(json.dumps(facts | {"settings": effective}, indent=2))
        return
    say("# The settings are valid." if path.exists() else "# There is no subsched.yaml; these are the defaults.")
    for line in [f"Selected: {selection}", *([f"Mode: {mode}"] if mode else []), *notes]:
        say(f"# {line}.")
    say(yaml.safe_dump(effective, sort_keys=False, allow_unicode=True).rstrip())


@app.command()
def schema(manifest: Annotated[bool, Option("--manifest", help="That of a manifest instead.")] = False) -> None:
    """Print the JSON Schema of subsched.yaml, for an editor."""
    from subsched_dagster.config.manifest import Manifest
    from subsched_dagster.config.schema import json_schema
    from subsched_dagster.config.settings import Settings

    print(json_schema(Manifest if manifest else Settings), end="")
