"""Points the package managers at one task's own cache folder."""

DOWNLOADS = "downloads"
"""Kept between a task's stages, and first filled from the image."""
INSTALLED = "installed"
"""Emptied before each setup, so that a dependency that was dropped is really gone."""
BAKED = "/opt/subsched/downloads"


def cache_environment(root: str, path: str) -> dict[str, str]:
    downloads, installed = f"{root}/{DOWNLOADS}", f"{root}/{INSTALLED}"
    return {
        "XDG_CACHE_HOME": downloads,
        "npm_config_cache": f"{downloads}/npm",
        "GOMODCACHE": f"{downloads}/go",
        "CARGO_HOME": f"{downloads}/cargo",
        "PYTHONUSERBASE": installed,
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "UV_LINK_MODE": "copy",
        "PATH": f"{path}:{installed}/bin",  # last, so that nothing installed can pose as an agent's CLI
    }
