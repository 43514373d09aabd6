"""Points the package managers at one task's own cache folder."""

CACHE = "/cache"
"""Where a container finds its cache."""
DOWNLOADS = "downloads"
"""The cache's folder for downloads. It is kept between a task's stages, and first filled from the image."""
INSTALLED = "installed"
"""The cache's folder for installed packages. It is emptied before each setup, so that a dropped one is really gone."""
BAKED = "/opt/subsched/downloads"
"""Where the sandbox image keeps the downloads that `isolation setup` made."""


def cache_environment(root: str, path: str) -> dict[str, str]:
    """Return the variables that make package managers use the cache at `root`. `path` is the `PATH` to extend."""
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
