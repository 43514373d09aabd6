"""`subsched config`."""

import yaml
from typer import Context, Typer

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say
from subsched_dagster.operations.request import read_request

app = Typer(help="Work with the settings.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def validate(
    context: Context,
    repo: options.Repo = None,
    label: options.Labels = None,
    issues: options.Issues = None,
    manifest: options.Manifest = None,
    config: options.Config = None,
) -> None:
    """Check the settings and a manifest, offline, and print the effective settings."""
    request = read_request(
        options.directory(context), config=config, repo=repo, labels=label, issues=issues, manifest=manifest
    )
    effective = request.settings.model_dump(mode="json", exclude_none=True)
    effective["github"] |= {"repo": repo} if repo else {}
    effective["agents"] = {name: effective["agents"][name] for name in request.settings.enabled_agents}
    if request.settings.isolation.backend != "container":
        effective["isolation"] = {"backend": request.settings.isolation.backend}
    found = request.described.settings_file.exists()
    say("# The settings are valid." if found else "# There is no subsched.yaml; these are the defaults.")
    say(f"# Selected: {request.effective_selection}.")
    say(yaml.safe_dump(effective, sort_keys=False, allow_unicode=True).rstrip())
