"""Judges any two commits of a checkout as a task's change is judged, with no task and no forge."""

import hashlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.forges.base import Base
from subsched_dagster.forges.local import source_of
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.evidence import Evidence
from subsched_dagster.operations.projects import describe, refuse_sha256
from subsched_dagster.project import Project, sandbox_for
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.sandbox.reaping import reap
from subsched_dagster.stages.gate.bench import Bench
from subsched_dagster.stages.gate.lab import BaseSetupFailed, Lab, User
from subsched_dagster.stages.runner.journal import Journal
from subsched_dagster.store.database import Store
from subsched_dagster.text import one_line, tail
from subsched_dagster.workspace import files
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.repository import VERIFIED_BASE, Repository
from subsched_dagster.workspace.sources import Missing


@dataclass(frozen=True)
class Verified:
    evidence: Evidence
    output: str
    """The end of what the failed command printed, if one failed."""
    log: Path


def verify(
    home: Home, directory: Path, base: str | None, head: str, config: Path | None, say: Callable[[str], None]
) -> Verified:
    """Return the verdict on what `head` has changed since it left `base`. The checkout is only read."""
    project = _project(home, directory, config)
    settings, git = project.settings, Git(project.checkout.root, as_operator=True)
    if settings.isolation.backend == "disabled":
        raise InvalidInput(
            "isolation.backend is disabled; run `subsched isolation setup`, or use host for your own work"
        )
    refuse_sha256(project.checkout.root)
    new = _commit(git, head)
    old = _fork_point(
        git, _commit(git, base) if base else _main_branch(git, settings.forge.base_branch), new, bool(base)
    )
    if head == "HEAD" and git.attempt("status", "--porcelain", "--untracked-files=no").stdout:
        say("Only commits are judged, so the changes that are not committed are left out.")
    say(f"Judging {new[:12]} against {old[:12]}" + (", which is the same commit; see --base" if old == new else ""))

    name = f"verify-{hashlib.sha256(bytes(project.checkout.root)).hexdigest()[:12]}"
    folder, owner = home.path / "verify" / name, owner_of(project.name, f"-{name}")
    repository, scratch = Repository(folder / "repo.git", project.checkout.identity), folder / "scratch"
    with FileLock(home.lock(name)):
        if settings.isolation.contained:
            reap(home, owner)
        for left in (scratch, folder / "verify.log"):  # like those containers, what a killed run has left
            files.remove(left)
        for ref, commit in ((VERIFIED_BASE, old), ("refs/verify/head", new)):
            repository.fetch(str(project.checkout.git_dir), commit, ref, None, "--update-shallow")
        for which, commit in (("the base", old), (head, new)):
            try:
                repository.contents.fetch(partial(source_of, project.checkout), old, commit)
            except Missing as error:
                raise InvalidInput(f"{which} cannot be checked out: {error}") from None
        sandbox = sandbox_for(repository, settings, home)
        with closing(Journal(folder / "verify.log", say)) as journal:

            def bench_of(user: User) -> Bench:
                return Bench(sandbox, settings, scratch / user, scratch / f"{user}-cache", owner, journal)

            try:
                start = Base(settings.forge.base_branch or "main", old)
                with Lab(repository, settings, bench_of, start, "verify", folder / "results") as lab:
                    return _judged(lab, new, journal)
            finally:
                files.remove(scratch)


def _judged(lab: Lab, head: str, journal: Journal) -> Verified:
    gated = lab.gate(head)
    try:
        if gated.failure and gated.run.results:
            lab.base_run()  # for its counts
        evidence = lab.evidence(head, gated, needs_base=True)
    except BaseSetupFailed as error:
        if not gated.failure:
            said = one_line(tail(error.trial.output, 300), 300)
            raise SubschedError(
                f"the base cannot be set up, so nothing can be compared: {error.trial}: {said}"
            ) from None
        evidence = lab.evidence(head, gated, needs_base=False)
    return Verified(evidence, gated.failure.output if gated.failure else "", journal.path)


def _project(home: Home, directory: Path, config: Path | None) -> Project:
    """Return the directory's project, without registering it."""
    described, store = describe(directory, config), Store(home)
    if not described.git_dir.exists():
        raise InvalidInput(f"{directory.resolve()} is not in a git repository")
    with store.read() as ledger:
        known = ledger.project_at(described.root)
    project = Project(home, store, described)
    return (
        replace(project, checkout=described.but(settings_path=known.settings_path)) if known and not config else project
    )


def _commit(git: Git, name: str) -> str:
    if name.startswith("-") or not (commit := git.resolve(name)):
        raise InvalidInput(f"{name!r} is not a commit of this checkout")
    return commit


def _main_branch(git: Git, configured: str | None) -> str:
    names = [configured] if configured else ["HEAD", "main", "master"]
    refs = [ref for name in names for ref in (f"refs/remotes/origin/{name}", f"refs/heads/{name}")]
    if not (commit := next(filter(None, map(git.resolve, refs)), None)):
        raise InvalidInput(f"there is no branch {' or '.join(names[-2:])} to compare with; name a commit with --base")
    return commit


def _fork_point(git: Git, base: str, head: str, named: bool) -> str:
    """Return where the head left the base, so that tests which the base has gained since do not count as gone."""
    fork = git.attempt("merge-base", base, head).stdout.strip()
    return base if not fork or (named and fork == head) else fork
