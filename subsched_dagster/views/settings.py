"""Shows the settings that are in force."""

from subsched_dagster.config.isolation import DOCKER_ONLY
from subsched_dagster.config.settings import Settings


def effective_settings(settings: Settings, repo: str | None) -> dict[str, object]:
    """Return the settings with their defaults and `--repo`, less those of disabled agents and unused backends."""
    effective = settings.model_dump(mode="json", exclude_none=True)
    del effective["github" if settings.forge_section == "forge" else "forge"]
    effective[settings.forge_section] |= {"repo": repo} if repo else {}
    effective["agents"] = {name: effective["agents"][name] for name in settings.enabled_agents}
    if not settings.isolation.contained:
        effective["isolation"] = {"backend": settings.isolation.backend}
    for unused in DOCKER_ONLY if settings.isolation.backend == "kubernetes" else ["kubernetes"]:
        effective["isolation"].pop(unused, None)
    return effective


def obstacles_to_running(settings: Settings) -> list[str]:
    """Return what `run --allow-native` would still lack under these settings."""
    if settings.isolation.backend == "disabled":
        return ["No work would start, as isolation.backend is disabled; run `subsched isolation setup`"]
    return ["A run also needs --subscription-billing-verified"] if settings.agents_with_login else []
