"""The commands that make a repository ready: `init`, `isolation setup` and `doctor`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from subsched_dagster.cli import options
from subsched_dagster.cli.display import say

if TYPE_CHECKING:
    from subsched_dagster.operations.onboarding.doctor import Finding

isolation = Typer(help="Work with the sandbox.", no_args_is_help=True, rich_markup_mode=None)
_COLOURS = {"ok": None, "warning": "yellow", "failed": "red"}


def init(
    context: Context,
    path: Annotated[Path | None, Argument(help="Where to write; by default the repository's root.")] = None,
    repo: options.Repo = None,
    agents_md: Annotated[bool, Option(help="Write AGENTS.md.")] = True,
    claude_md: Annotated[bool, Option(help="Write CLAUDE.md.")] = True,
    close_issue: Annotated[bool, Option(help="Let a pull request's merge close its issue.")] = False,
    force: Annotated[bool, Option("--force", help="Overwrite the files that exist.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the files instead of writing them.")] = False,
) -> None:
    """Write subsched.yaml, AGENTS.md and CLAUDE.md for this repository's stack."""
    from subsched_dagster.operations.onboarding.init import scaffold
    from subsched_dagster.operations.projects import describe

    instructions = [name for name, wanted in {"AGENTS.md": agents_md, "CLAUDE.md": claude_md}.items() if wanted]
    root = path or describe(options.directory(context)).root
    plan = scaffold(root, repo=repo, instructions=instructions, close_issue=close_issue, force=force)
    say(f"Stack: {plan.stack.name}. Repository: {plan.repo or 'not found'}.")
    if not plan.repo:
        say("On GitHub, set github.repo. If origin is a Gitea, it did not answer: replace the github section with")
        say("  forge: {kind: gitea, api_url: https://HOST/api/v1, repo: OWNER/NAME}")
    for line in plan.account():
        say(line)
    if not dry_run:
        plan.write()
    for name, text in plan.files.items():
        say(f"\nWould write {name}:\n{text}" if dry_run else f"Wrote {name}")
    for name in plan.skipped:
        say(f"Kept your {name}")
    if unseen := " ".join(name for name in plan.files if name in instructions):
        say(f"Agents work from the base branch, so commit and push {unseen} for them to read:")
        say(f"  git add {unseen} && git commit -m 'Add instructions for agents' && git push")
    say("subsched.yaml is read from this checkout, so committing it is up to you.")
    for gap in plan.missing:
        say(f"Missing: {gap}", "yellow")
    say(f"Next: {'run this again without --dry-run' if dry_run else 'subsched isolation setup'}", "bold")


@isolation.command()
def setup(
    context: Context,
    toolchain: Annotated[str | None, Option(help="python, node, go or rust; by default detected.")] = None,
    dockerfile: Annotated[Path | None, Option(help="Build the sandbox on your own Debian-based Dockerfile.")] = None,
    allow_host: Annotated[list[str] | None, Option(help="Add a host to isolation.allow_hosts. Repeatable.")] = None,
    build_network: Annotated[str | None, Option(help="The Docker network for build steps, such as host.")] = None,
    push_to: Annotated[
        str | None, Option(metavar="REGISTRY", help="Push the images there, and set up for Kubernetes.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Build the images, make the auth folders and write the settings. Safe to repeat."""
    from subsched_dagster.operations.onboarding.doctor import examine_isolation
    from subsched_dagster.operations.onboarding.isolation_setup import Choices, set_up_isolation
    from subsched_dagster.operations.onboarding.pushing import set_up_for_a_cluster

    choices = Choices(toolchain, dockerfile, tuple(allow_host or ()), build_network)
    project = options.project_here(context, config)
    wrote = f"Wrote the isolation section of {project.checkout.settings_file}"
    if push_to is not None or project.settings.isolation.backend == "kubernetes":
        image = set_up_for_a_cluster(project, choices, push_to, say)
        say(wrote)
        say("Next: give the Helm chart that file and this value, as docs/kubernetes.md shows:", "bold")
        print(f"image: {image}")
        return
    set_up_isolation(project, choices, say)
    say(wrote)
    _report(examine_isolation(options.project_here(context, config)), as_json=False)
    say("Next: subsched login claude (or codex, or both), then subsched doctor", "bold")


def doctor(context: Context, config: options.Config = None, as_json: options.Json = False) -> None:
    """Check git, the forge, the engine, the images, the network, the logins and the gate's commands."""
    from subsched_dagster.operations.onboarding.doctor import examine

    _report(examine(lambda: options.project_here(context, config)), as_json=as_json)


def _report(findings: "Iterable[Finding]", *, as_json: bool) -> None:
    """Print the findings, and exit with 1 if any check has failed."""
    seen = []
    for finding in findings:
        seen.append(finding)
        if not as_json:
            say(f"{finding.result:8}{finding.check}: {finding.detail}", _COLOURS[finding.result])
    if as_json:
        print(json.dumps({"checks": [finding.model_dump() for finding in seen]}, indent=2))
    if any(finding.result == "failed" for finding in seen):
        raise Exit(1)
