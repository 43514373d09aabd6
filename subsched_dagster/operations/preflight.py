"""Refuses, before anything starts, work that could only fail later in the night."""

from subsched_dagster.agents import claude
from subsched_dagster.config.manifest import Manifest
from subsched_dagster.config.settings import Settings
from subsched_dagster.core.grant import Consents
from subsched_dagster.errors import InvalidInput

_MEANINGS = {
    "--allow-native": "lets agents and commands run unattended",
    "--subscription-billing-verified": "says that each login is a subscription without extra usage",
}


def check_consents(settings: Settings, consents: Consents) -> None:
    if lacking := consents.lacking(settings):
        needs = ", and ".join(f"{flag}, which {_MEANINGS[flag]}" for flag in lacking)
        raise InvalidInput(f"starting work needs {needs}. `subsched run --dry-run` only queues.")


def check_ready(settings: Settings, manifest: Manifest | None) -> None:
    if settings.isolation.backend == "disabled":
        raise InvalidInput("isolation.backend is disabled; set it to container, or to host for your own scripts")
    if not settings.enabled_agents and not (manifest and all(entry.in_shell for entry in manifest.tasks)):
        raise InvalidInput("these tasks need an agent; the host backend takes only agents.NAME.command")
    if "claude" in settings.providers:
        claude.credential(settings.isolation.auth.claude)
