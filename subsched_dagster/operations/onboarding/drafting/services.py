"""Turns the containers that CI or Compose start into the gate's services."""

import re
import shlex
from dataclasses import replace

from pydantic import ValidationError

from subsched_dagster.config.verification import MAX_SERVICES, Service
from subsched_dagster.operations.onboarding.drafting.choosing import Work
from subsched_dagster.operations.onboarding.drafting.kinds import Kind
from subsched_dagster.operations.onboarding.drafting.stack import Stack, add
from subsched_dagster.operations.onboarding.reading import actions, compose, scripts, shell
from subsched_dagster.operations.onboarding.reading.facts import UNKNOWN, Cited, Server
from subsched_dagster.operations.onboarding.reading.files import Files

DATABASES = re.compile(r"postg|pgvector|timescale|redis|valkey|mysql|mariadb|mongo(?!-express)|memcached|rabbitmq")
_CLIENTS = {"psql|createdb|createuser|pg_isready": "postgresql-client", "redis-cli": "redis-tools"}
_CLIENTS |= {"mysql": "default-mysql-client"}


def add_from_job(files: Files, work: Work, stack: Stack) -> None:
    """Add a job's servers and system packages."""
    servers = list(work.job.servers)
    for action in work.of(Kind.SERVER):
        if re.search("docker|podman", action.line.text):
            started = compose.started_by(files, action.line)
            servers += [replace(each, source=_both(each.source, action.line.source)) for each in started]
        else:
            servers += actions.servers(action.line.text, {}, action.line.source)
    for action in work.of(Kind.SYSTEM):
        texts = (
            found[1] for text in action.reach if (found := re.match(r"apt\S* .*?install (.*)", scripts.bare(text)))
        )
        names = [word for text in texts for word in shell.split(text) if re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", word)]
        stack.packages |= dict.fromkeys(names, action.line.source)
    for action in work.of(Kind.PREPARE, Kind.TEST):
        for pattern, package in _CLIENTS.items():  # CI's machines come with these
            if any(re.match(rf"({pattern}) ", scripts.bare(text)) for text in action.reach):
                stack.packages.setdefault(package, action.line.source)
    for server in servers:
        add_server(server, stack)


def _both(source: str, starter: str) -> str:
    return source if source == starter else f"{source}, as {starter} starts it"


def add_server(server: Server, stack: Stack) -> None:
    name = re.sub(r"[^a-z0-9_-]+", "-", server.name.lower()).lstrip("0123456789_-")[:40]
    name = name if name not in ("", "localhost") else "service"
    about = f"The service {name} ({server.source})"
    server = _asking_for_passwords(_on_its_port(server, about, stack))
    env = {key: value for key, value in server.env.items() if not re.search(rf"{UNKNOWN}|\$[{{A-Z]", value)}
    if unknown := ", ".join(sorted(set(server.env) - set(env))):
        add(stack.missing, f"{about} has no value here for {unknown}. Set a made-up one in its env.")
    if server.mounts:
        cure = "Load them with a first command of the gate, or build them into its image."
        add(stack.missing, f"{about} is given {', '.join(server.mounts)}, but a service sees no files. {cure}")
    ready = server.ready or ("pg_isready" if re.search(r"(^|/)postgres(:|$)", server.image) else "")
    ready = f"sh -c {shlex.quote(ready)}" if re.search(r"[$|&;<>`]", ready) else ready
    try:
        service = Service(image=server.image, env=env, command=server.command or None, ready=ready or None)
    except ValidationError as error:
        add(stack.missing, f"{about} has no usable {error.errors()[0]['loc'][0]}. Add it to verification.services.")
        return
    rivals = [other for other, (each, _) in stack.services.items() if other == name or _port(each) == _port(service)]
    if rivals:
        if rivals[0] != name or stack.services[name][0].env != service.env:
            cure = "Have both sets of tests use that one, or add this with a name and a port of its own."
            add(stack.missing, f"{about} clashes with the service {rivals[0]}, and was left out. {cure}")
    elif len(stack.services) < MAX_SERVICES:
        stack.services[name] = service, server.source
    else:
        add(stack.missing, f"{about} is one too many, as a gate has up to {MAX_SERVICES}. Choose those that it needs.")


def point_clients_at_postgres(stack: Stack) -> None:
    """Set the variables of PostgreSQL's clients, which would log in as the sandbox's user, who has no role."""
    for name, (service, _) in stack.services.items():
        if re.search("postg|pgvector|timescale", service.image):
            user = service.env.get("POSTGRES_USER", "postgres")
            values = {"PGHOST": "localhost", "PGUSER": user, "PGDATABASE": service.env.get("POSTGRES_DB", user)}
            values |= {"PGPASSWORD": service.env.get("POSTGRES_PASSWORD", ""), "PGPORT": service.env.get("PGPORT", "")}
            for key in filter(values.get, values):
                stack.env.setdefault(key, Cited(values[key], f"subsched, for the service {name}"))


def _port(service: Service) -> tuple[str, str | None, list[str]]:
    """Return what decides the port that a service listens on."""
    return (
        service.image.partition(":")[0],
        service.command,
        [each for key, each in service.env.items() if "PORT" in key],
    )


def _asking_for_passwords(server: Server) -> Server:
    """Apply PostgreSQL's chosen way of logging in to localhost too, which CI's tests do not come from."""
    method, options = server.env.get("POSTGRES_HOST_AUTH_METHOD", "trust"), server.env.get("POSTGRES_INITDB_ARGS", "")
    if method == "trust" or re.search(r"--auth|-A\b", options):
        return server
    return replace(server, env={**server.env, "POSTGRES_INITDB_ARGS": f"{options} --auth-host={method}".lstrip()})


def _on_its_port(server: Server, about: str, stack: Stack) -> Server:
    """Have a server listen where the tests expect it, because the sandbox maps no port."""
    for mapping in server.ports:
        outer, inner = ["", *mapping.partition("/")[0].split(":")][-2:]
        if not outer.isdigit() or outer in (inner, "0"):
            continue
        if inner == "5432":
            server = replace(server, env={**server.env, "PGPORT": outer})
        elif inner == "6379" and re.search(r"(^|/)(redis|valkey)(:|$)", server.image):
            command = (
                f"{server.command or ('valkey' if 'valkey' in server.image else 'redis') + '-server'} --port {outer}"
            )
            server = replace(server, command=command, ready=server.ready.replace("-cli", f"-cli -p {outer}"))
        else:
            cure = f"Have it listen on {outer}, or point the tests at {inner}."
            add(stack.missing, f"{about} has its port {inner} mapped to {outer}, and the sandbox maps none. {cure}")
    return server
