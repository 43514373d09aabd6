"""Points the package managers at one task's own cache folder."""

CACHE = "/cache"
"""Where a container finds its cache."""
DOWNLOADS = "downloads"
"""The cache's folder for downloads. It is kept between a task's stages, and first filled from the image."""
INSTALLED = "installed"
"""The cache's folder for installed packages. It is emptied before each setup, so that a dropped one is really gone."""
PNPM_STORE = f"{DOWNLOADS}/pnpm"
"""Without it, pnpm would make its store in the workspace, as HOME is another file system."""
BAKED = "/opt/subsched/downloads"
"""Where the sandbox image keeps the downloads that `isolation setup` made."""


def cache_environment(root: str, path: str) -> dict[str, str]:
    """Return the variables that make package managers use the cache at `root`. `path` is the `PATH` to extend."""
    downloads, installed = f"{root}/{DOWNLOADS}", f"{root}/{INSTALLED}"
    return {
        "XDG_CACHE_HOME": downloads,
        "npm_config_cache": f"{downloads}/npm",
        "pnpm_config_store_dir": f"{root}/{PNPM_STORE}",
        "PNPM_HOME": f"{downloads}/pnpm-home",  # where pnpm keeps another version of itself that a change asks for
        "COREPACK_HOME": f"{downloads}/corepack",
        "YARN_GLOBAL_FOLDER": f"{downloads}/yarn-global",
        "BUN_INSTALL_CACHE_DIR": f"{downloads}/bun",
        "GOMODCACHE": f"{downloads}/go",
        "CARGO_HOME": f"{downloads}/cargo",
        "PYTHONUSERBASE": installed,
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "PIPENV_VENV_IN_PROJECT": "1",
        "UV_LINK_MODE": "copy",
        "PATH": f"{path}:{installed}/bin",  # last, so that nothing installed can pose as an agent's CLI
    }
