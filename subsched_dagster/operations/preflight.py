"""Refuses, before anything starts, work that could only fail later in the night."""

from collections.abc import Callable

from subsched_dagster.agents.base import NotLoggedIn
from subsched_dagster.agents.providers import read_credentials
from subsched_dagster.config.manifest import Manifest
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput, Outage, Unpushable
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.sandbox.credentials import read_password
from subsched_dagster.sandbox.kubernetes.cluster import Cluster
from subsched_dagster.sandbox.probe import probe
from subsched_dagster.scheduling.grant import Consents
from subsched_dagster.stages.calls.readiness import check_cli


def check_consents(settings: Settings, consents: Consents) -> None:
    """Refuse to start work without the flags by which the operator consents to it."""
    if lacking := consents.lacking(settings):
        needs = ", and ".join(f"{flag}, which {_meaning(flag, settings)}" for flag in lacking)
        raise InvalidInput(f"starting work needs {needs}. `subsched run --dry-run` only queues.")


def _meaning(flag: str, settings: Settings) -> str:
    if flag == "--allow-native":
        return "lets agents and commands run unattended"
    claims = ["each login is a subscription without extra usage"] if settings.providers else []
    if others := [name for name in settings.agents_with_login if name not in settings.providers]:
        claims.append(f"you accept whatever is billed for {', '.join(others)}, which subsched cannot know")
    return f"says that {' and that '.join(claims)}"


def check_ready(project: Project, manifest: Manifest | None, say: Callable[[str], None]) -> None:
    """Refuse to start work without a sandbox, its images, or an agent that can run."""
    project.store.check_home(project.checkout)
    settings = project.settings
    if settings.isolation.backend == "disabled":
        raise InvalidInput(
            "isolation.backend is disabled; run `subsched isolation setup`, or use host for your scripts"
        )
    if not settings.enabled_agents and not (manifest and all(entry.in_shell for entry in manifest.tasks)):
        raise InvalidInput("these tasks need an agent; the host backend takes only agents.NAME.command")
    check_backend_fits(settings)
    check_keys(project)
    check_passwords(project)
    if not manifest:
        _warn_of_refusals(project, say)
    missing = missing_logins(project)
    for notice in missing.values():
        say(f"Going on without it: {notice}")
    try:
        if settings.isolation.backend == "kubernetes":
            _check_pods(project, say)
        elif settings.isolation.backend == "container":
            _check_containers(project, say)
            for provider in sorted({*settings.providers} - missing.keys()):
                check_cli(project, provider, owner_of(project.name, "-probe"))
    except Outage as outage:
        raise InvalidInput(str(outage)) from None


def check_backend_fits(settings: Settings) -> None:
    if settings.isolation.backend == "container" and Cluster.find():
        raise InvalidInput(
            "a cluster has no Docker engine for isolation.backend: container; on a machine that has one, run "
            "`subsched isolation setup --push-to REGISTRY`, and give the chart the settings that it writes"
        )


def check_keys(project: Project) -> None:
    """Refuse an App's key inside the repository, and signing where the pass could not reach the key."""
    app, root = project.settings.forge.app, project.checkout.root
    if app and app.private_key_file.resolve().is_relative_to(root):
        raise InvalidInput(f"{app.private_key_file} is inside the repository, where it could be committed; move it out")
    if project.checkout.identity.signing is not None and Cluster.find():
        raise InvalidInput("commits cannot be signed in a cluster; run `git config commit.gpgsign false`")
    if project.checkout.identity.signing is not None and project.settings.isolation.run_worker == "container":
        raise InvalidInput(
            "your git config signs commits, and a container has no key; remove isolation.run_worker: container, "
            "or run `git config commit.gpgsign false`"
        )


def check_passwords(project: Project) -> str:
    """Refuse a password file that cannot be read, or that lies inside the repository. Return the files' names."""
    for path in (paths := project.settings.isolation.password_files):
        if path.resolve().is_relative_to(project.checkout.root):
            raise InvalidInput(f"{path} is inside the repository, where it could be committed; move it out")
        read_password(path)
    return ", ".join(map(str, paths))


def _warn_of_refusals(project: Project, say: Callable[[str], None]) -> None:
    """Only warn, as the remedy may come before the window opens. The first pass checks again."""
    try:
        if project.repo_slug and project.settings.forge.completion.create_pr:
            project.forge.check_push()
    except Unpushable as error:
        say(f"No work could be published, so the project will pause before its first agent: {error}")
    except Outage:  # which queueing meets too, and reports
        pass


def check_login(project: Project, agent: str) -> None:
    """Refuse an agent's login if it is missing, is no subscription's, or lies inside the repository."""
    folder = project.settings.isolation.auth.of(agent)
    if folder and folder.resolve().is_relative_to(project.checkout.root):
        raise InvalidInput(f"{folder} is inside the repository, where it could be committed; use a folder outside it")
    read_credentials(project.settings, agent)


def missing_logins(project: Project) -> dict[str, str]:
    """Return the message for each agent that has no login. This is an error only if no agent is left."""
    missing = {}
    for agent in project.settings.agents_with_login:
        try:
            check_login(project, agent)
        except NotLoggedIn as error:
            missing[agent] = str(error)
    if missing and missing.keys() == project.settings.enabled_agents.keys():
        raise NotLoggedIn("\n".join(missing.values()))
    return missing


def _check_containers(project: Project, say: Callable[[str], None]) -> None:
    # Only a command that starts containers pays for importing their client.
    from subsched_dagster.runtime import worker_image
    from subsched_dagster.sandbox import attestation, engine
    from subsched_dagster.sandbox.container import reap_strays

    client, isolation = engine.connect(), project.settings.isolation
    with engine.outages():
        attestation.check_engine(client.info())
    reap_strays(project.home)
    for setting in ("image", "proxy_image"):
        engine.inspect_image(client, getattr(isolation, setting), f"isolation.{setting}")
    for name, service in project.settings.verification.services.items():
        engine.inspect_image(client, service.image, f"verification.services.{name}")
    if worker_image.is_wanted(project, client) and not worker_image.find(client):
        say("Building the run worker's image for this version of subsched")
        worker_image.build(client, say)


def _check_pods(project: Project, say: Callable[[str], None]) -> None:
    """Start one sandbox, which proves that the cluster isolates it. It is small, so that busy nodes have room."""
    cluster = Cluster.here()
    from subsched_dagster.sandbox.kubernetes.pods import reap_strays
    from subsched_dagster.sandbox.kubernetes.sandbox import PodSandbox

    reap_strays(cluster)
    small = PodSandbox(project.settings.isolation.model_copy(update={"cpus": 0.5, "memory": "128m"}))
    probe(small, project.folder, owner_of(project.name, "-probe"), "true", hosts=(), note=say)
