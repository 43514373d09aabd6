"""Builds a sandbox image that already holds the project's dependencies."""

import hashlib
import tempfile
from contextlib import closing
from pathlib import Path

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.local import fetch_from_checkout, source_of
from subsched_dagster.operations.onboarding.toolchains import DEPENDENCY_FILES
from subsched_dagster.project import Project, sandbox_for
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.sandbox.building import Builder, find_image
from subsched_dagster.sandbox.cache import DOWNLOADS
from subsched_dagster.stages.gate.bench import Bench
from subsched_dagster.stages.runner.journal import Journal
from subsched_dagster.text import tail
from subsched_dagster.workspace import files
from subsched_dagster.workspace.git import Git


def with_dependencies(project: Project, builder: Builder, isolation: Isolation) -> str:
    """Return an image with what `verification.setup` downloads, after trying the gate on the operator's own commit."""
    assert isolation.image
    git = Git(project.checkout.root, as_operator=True)
    settings = project.settings.model_copy(update={"isolation": isolation})
    if not (head := git.resolve("HEAD")):
        return isolation.image
    inputs = [isolation.image, *map(str, settings.verification.setup_steps), git("ls-tree", "-r", head)]
    inputs[-1] = "".join(line for line in inputs[-1].splitlines() if _declares_dependencies(line))
    tag = hashlib.sha256("\0".join(inputs).encode(errors="replace")).hexdigest()[:16]
    if built := find_image(builder.client, f"subsched-dependencies:{tag}"):
        return str(built["Id"])
    builder.say("Installing the project's dependencies through the allowlist, and trying the gate")
    fetch_from_checkout(project.checkout, project.repository, head)
    project.repository.contents.fetch(lambda: source_of(project.checkout), head, head)
    scratch = Path(tempfile.mkdtemp(prefix="setup-", dir=project.folder))
    try:
        project.repository.clone(scratch / "checkout", "setup", head, "base", head)
        with closing(Journal(project.folder / "logs" / "setup.log", lambda line: builder.say(f"  {line}"))) as journal:
            sandbox = sandbox_for(project.repository, settings, project.home)
            bench = Bench(
                sandbox, settings, scratch / "checkout", scratch / "cache", owner_of(project.name, "-setup"), journal
            )
            if not (last := bench.gate()[-1]).ended.ok and last.is_setup:
                advice = "Mend verification.setup, or add a refused host with --allow-host, and run this again."
                raise SubschedError(f"{last}:\n{tail(last.output, 2000)}\n{advice}")
        if not last.ended.ok:
            builder.say(
                f"Warning: on your HEAD, {last}. Mend that, or verification.commands:\n{tail(last.output, 1000)}"
            )
        files.make_folder(bench.cache, DOWNLOADS)
        image = builder.shipped("dependencies", {"BASE": isolation.image}, {DOWNLOADS: bench.cache / DOWNLOADS})
    finally:
        files.remove(scratch)
    with engine.outages():
        builder.client.api.tag(image, "subsched-dependencies", tag)
    return image


def _declares_dependencies(tree_entry: str) -> bool:
    return any(Path(tree_entry.partition("\t")[2]).match(pattern) for pattern in DEPENDENCY_FILES)
