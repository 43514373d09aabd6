"""Makes repositories with submodules and Git LFS files, with real git."""

import base64

from tests.rig.github.state import LOGIN
from tests.rig.site import git

TRACKED = "*.bin filter=lfs diff=lfs merge=lfs -text\n"
COMMIT = "git -c user.name=A -c user.email=a@example.invalid commit -q"
BRANCH = "subsched/issue-1"


def commit(folder, files=(), submodules=()):
    """Commit files, and submodules given as `{path: (address, commit)}`, in a repository that is made if need be."""
    if not (folder / ".git").exists():
        git(folder.parent, "init", "-q", "-b", "main", folder)
    git(folder, "lfs", "install", "--local")
    for name, text in dict(files).items():
        (folder / name).write_text(text)
        git(folder, "add", "--", name)
    for path, (address, pointer) in dict(submodules).items():
        for key, value in {"path": path, "url": str(address)}.items():
            git(folder, "config", "--file", ".gitmodules", f"submodule.{path}.{key}", value)
        (folder / path).mkdir(parents=True, exist_ok=True)
        git(folder, "add", ".gitmodules")
        git(folder, "update-index", "--add", "--cacheinfo", f"160000,{pointer},{path}")
    git(folder, "commit", "-qm", "Change")
    return git(folder, "rev-parse", "HEAD")


def with_token(gitea, folder, verb, repo, *arguments):
    login = base64.b64encode(f"{LOGIN}:{gitea.token}".encode()).decode()
    header = f"http.extraHeader=Authorization: Basic {login}"
    git(folder, "config", "remote.forge.url", f"{gitea.server.url}/{gitea.owner}/{repo}.git")
    return git(folder, "-c", header, "-c", "lfs.locksverify=false", *verb.split(), "forge", *arguments)


def publish(gitea, folder, *, private=True):
    """Push a repository to a new one of the same name, beside the project's."""
    gitea.server.api("POST", f"/orgs/{gitea.owner}/repos", LOGIN, name=folder.name, private=private)
    with_token(gitea, folder, "push", folder.name, "main")
