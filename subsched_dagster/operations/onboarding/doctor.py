"""`subsched doctor`: tries what a night's work needs, and says how to mend what fails."""

import logging
import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel

from subsched_dagster.agents.base import NotLoggedIn
from subsched_dagster.config.verification import Step
from subsched_dagster.errors import Caution, SubschedError
from subsched_dagster.forges.local import fetch_from_checkout, source_of
from subsched_dagster.forges.registry import kind_of, repo_setting
from subsched_dagster.loops.notifications.channels import channels
from subsched_dagster.operations.identity import identity_in
from subsched_dagster.operations.preflight import (
    check_backend_fits,
    check_keys,
    check_login,
    check_passwords,
    missing_logins,
)
from subsched_dagster.operations.projects import refuse_sha256
from subsched_dagster.project import Project
from subsched_dagster.runtime import worker_image
from subsched_dagster.runtime.container_worker import WorkerContainer
from subsched_dagster.sandbox import address, attestation, engine
from subsched_dagster.sandbox.base import Listener, owner_of
from subsched_dagster.sandbox.kubernetes.cluster import Cluster
from subsched_dagster.sandbox.probe import check_writing, probe
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.stages.calls.readiness import check_cli
from subsched_dagster.store.errors import StoreError
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.selection import misplaced
from subsched_dagster.workspace.tree import Tree

MIN_GIT = (2, 39)


class Finding(BaseModel):
    check: str
    result: Literal["ok", "warning", "failed"]
    detail: str


def examine(open_project: Callable[[], Project]) -> Iterator[Finding]:
    """Run every check, and yield each result as soon as it is known."""
    try:
        project = open_project()
    except StoreError as error:
        yield Finding(check="store", result="failed", detail=str(error))
        return
    project = replace(project, checkout=project.checkout.but(identity=identity_in(project.checkout.root)))
    yield _run_check("git", lambda: _git(project.checkout))
    yield (settings := _run_check("settings", lambda: _settings(project)))
    if settings.result == "failed":
        return
    yield _run_check("commits", lambda: _commits(project))
    yield _run_check(kind_of(project.settings).name, lambda: _forge(project))
    yield _run_check("repository", lambda: _repository(project))
    yield from examine_isolation(project, with_worker=True)
    has_the_logins = project.settings.isolation.backend != "kubernetes" or Cluster.find()
    for agent in project.settings.agents_with_login if has_the_logins else ():
        yield _run_check(f"{agent} login", partial(_login, project, agent))
    if project.settings.notifications.enabled or project.settings.notifications.destinations:
        yield _run_check("notifications", lambda: _notifications(project))


def examine_isolation(project: Project, *, with_worker: bool = False) -> Iterator[Finding]:
    """Check the sandbox and what runs in it. Stop at a failure that the later checks would only repeat."""
    chain = {"isolation": _backend}
    if project.settings.isolation.backend == "container":
        chain |= {"engine": _engine, "images": _images, "sandbox and network": _network, "workspace": _workspace}
        chain |= {"run worker": _worker} if with_worker else {}
    elif project.settings.isolation.backend == "kubernetes" and Cluster.find():
        from subsched_dagster.operations.onboarding.cluster_checks import check_cluster, check_worker

        chain |= {"cluster": check_cluster, "sandbox and network": _network, "workspace": _workspace}
        chain |= {"run worker": check_worker} if with_worker else {}
    for name, check in chain.items():
        yield (finding := _run_check(name, partial(check, project)))
        if finding.result == "failed":
            return
    for provider in project.settings.providers:
        yield _run_check(f"{provider} CLI", partial(check_cli, project, provider, owner_of(project.name, "-probe")))
    yield _run_check("commands", lambda: _commands(project))
    verification = project.settings.verification
    if any(step.paths or step.directory for step in (*verification.setup_steps, *verification.gate_steps)):
        yield _run_check("paths", lambda: _paths(project))
    if verification.services:
        yield _run_check("services", lambda: _services(project))
    if project.settings.isolation.password_files:
        yield _run_check("passwords", lambda: check_passwords(project))


def _run_check(check: str, attempt: Callable[[], str]) -> Finding:
    """Run one check, which returns its detail, or raises `Caution` for a warning or another error for a failure."""
    try:
        return Finding(check=check, result="ok", detail=attempt())
    except SubschedError as error:
        return Finding(check=check, result="warning" if isinstance(error, Caution) else "failed", detail=str(error))


def _git(checkout: Checkout) -> str:
    version = Git(checkout.root)("--version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_GIT:
        raise SubschedError(f"{version} is too old; install git 2.39 or newer")
    return version


def _settings(project: Project) -> str:
    if project.settings and not project.checkout.settings_file.exists():
        raise SubschedError(f"there is no {project.checkout.settings_file}; run `subsched init`")
    return str(project.checkout.settings_file)


def _commits(project: Project) -> str:
    check_keys(project)
    project.seal.sample()
    identity = project.checkout.identity
    signed = "" if identity.signing is None else f", signed with {identity.signing.get('gpg.format', 'openpgp')}"
    return f"as {identity.name} <{identity.email}>{signed}{', signed off' if project.seal.signs_off else ''}"


def _forge(project: Project) -> str:
    if not project.repo_slug:
        raise Caution(f"{repo_setting(project.settings)} is not set, so only manifests can run")
    return project.forge.check_access()


def _repository(project: Project) -> str:
    refuse_sha256(project.checkout.root)
    if project.repo_slug:
        base = project.forge.host.fetch_base()
        name, commit = base.name, base.commit
    elif head := Git(project.checkout.root, as_operator=True).resolve("HEAD"):
        name, commit = "HEAD", fetch_from_checkout(project.checkout, project.repository, head)
    else:
        raise SubschedError(f"{project.checkout.root} has no commit; make one")
    source = project.forge.host.source if project.repo_slug else lambda: source_of(project.checkout)
    if lack := project.repository.contents.try_fetch(source, commit, commit):
        raise SubschedError(f"{name} cannot be checked out: {lack}")
    written = [file for file in ("AGENTS.md", "CLAUDE.md") if (project.checkout.root / file).is_file()]
    if unseen := [file for file in written if not Tree(project.repository.git, commit).has(file)]:
        how = "commit and push" if project.repo_slug else "commit"
        raise Caution(f"{name} lacks your {' and '.join(unseen)}, so no agent reads that; {how} it")
    return f"{name} at {commit[:12]}"


def _backend(project: Project) -> str:
    match project.settings.isolation.backend:
        case "disabled":
            raise SubschedError("isolation.backend is disabled; run `subsched isolation setup`")
        case "host":
            raise Caution("the host backend isolates nothing; use it only for scripts that you trust")
        case "kubernetes":
            Cluster.here()
            return "kubernetes"
    check_backend_fits(project.settings)
    if os.geteuid() == 0:
        raise Caution("you are root, and so is the sandbox's user, without capabilities; prefer an ordinary user")
    return "container"


def _engine(project: Project) -> str:
    with engine.outages():
        info = engine.connect().info()
    attestation.check_engine(info)
    return f"Docker {info['ServerVersion']} at {address.choose().url}"


def _images(project: Project) -> str:
    client, isolation = engine.connect(), project.settings.isolation
    for setting in ("image", "proxy_image"):
        engine.inspect_image(client, getattr(isolation, setting), f"isolation.{setting}")
    if not worker_image.is_wanted(project, client):
        return "sandbox and proxy; passes run as host processes"
    if not worker_image.find(client):
        raise Caution("no run-worker image for this version yet; `run`, `up` and `isolation setup` build it")
    return "sandbox, proxy and run worker"


def _network(project: Project) -> str:
    owner, meanwhile = owner_of(project.name, "-probe"), logging.getLogger(__name__).warning  # a pod may have to wait
    ended, output = probe(project.sandbox, project.folder, owner, "git --version", hosts=(), note=meanwhile)
    if not ended.ok:
        raise SubschedError(f"git does not run in the sandbox ({output}); run `subsched isolation setup`")
    if project.settings.isolation.network:
        raise Caution("your own network works, one sandbox at a time; docs/security.md says what it leaves open")
    return "a hardened sandbox starts, with the proxy as its only peer"


def _workspace(project: Project) -> str:
    check_writing(project.sandbox, project.folder, owner_of(project.name, "-probe"))
    return "a sandbox writes to it, and the files are yours"


def _worker(project: Project) -> str:
    client = engine.connect()
    if not worker_image.is_wanted(project, client):
        return "a host process"
    if not worker_image.find(client):
        raise Caution("not tried, as it has no image yet; run `subsched isolation setup`")
    name = f"trial-{uuid4().hex}"
    # With a probe's labels, it is cleared away even if `doctor` is killed.
    labels = engine.owner_labels(project.home.scope, owner_of(project.name, "-probe")) | {"subsched.sandbox": name}
    if trouble := WorkerContainer(project.home, name, labels).try_out(project):
        raise SubschedError(f"{trouble.strip()}\nTo do without that container, set isolation.run_worker: host")
    return "its container opens the store, reaches the engine, and has a sandbox write to a workspace"


def _services(project: Project) -> str:
    notes: list[str] = []
    services, owner = project.settings.verification.services, owner_of(project.name, "-probe")
    with project.sandbox.serving(services, owner, Listener(note=notes.append)) as beside:
        probe(beside, project.folder, owner, "true", note=notes.append)
    return "; ".join(notes)


def _login(project: Project, agent: str) -> str:
    try:
        check_login(project, agent)
    except NotLoggedIn as error:
        missing_logins(project)
        raise Caution(str(error)) from None
    if secrets := project.settings.agents[agent].secrets:
        return f"it has {', '.join(secrets)}; subsched cannot know how it is billed"
    return str(project.settings.isolation.auth.of(agent))


def _notifications(project: Project) -> str:
    if not project.settings.notifications.enabled:
        raise Caution("there are URLs, but nothing is sent without notifications.enabled: true")
    found = channels(project)
    for channel in found:
        channel.check()
    return "to " + ", ".join(channel.name for channel in found)


def _paths(project: Project) -> str:
    tracked = Git(project.checkout.root, as_operator=True)("ls-files", "-z")
    if slips := misplaced(project.settings.verification, tracked.split("\0")[:-1]):
        raise Caution("; ".join(slips))
    return "each directory and pattern of the gate has files"


def _commands(project: Project) -> str:
    """Check that the sandbox has the programs that the gate, its setup and the command agents start."""
    verification = project.settings.verification
    installing, steps = verification.setup_steps, verification.gate_steps
    setup, gate = ([_program(step) for step in each] for each in (installing, steps))
    gate += [agent.command[0] for agent in project.settings.enabled_agents.values() if agent.command]
    # One with a slash may be the repository's own, and one that setup names is installed by it.
    own = {name for name in setup + gate if "/" in name and ((project.checkout.root / name).exists() or setup)}
    named = {re.split(r"(?<=\w)[=<>~@\[]", word)[0] for step in installing for word in shlex.split(step.run)[1:]}
    programs = sorted({*setup, *gate} - own - (named & set(gate)))
    script = f'for name in {shlex.join(programs)}; do command -v "$name" >/dev/null || echo "$name"; done'
    absent = probe(project.sandbox, project.folder, owner_of(project.name, "-probe"), script)[1].split()
    if absent and setup and setup[0] not in absent:
        raise Caution(f"the image has no {', '.join(absent)}; that is fine only if verification.setup installs it")
    if absent:
        advice = "install it with verification.setup, or build on your own Dockerfile (`isolation setup --dockerfile`)"
        raise SubschedError(f"the sandbox has no {', '.join(absent)}; {advice}")
    return ", ".join(dict.fromkeys(setup + gate))


def _program(step: Step) -> str:
    name = shlex.split(step.run)[0]
    return os.path.join(step.directory or "", name) if "/" in name else name
