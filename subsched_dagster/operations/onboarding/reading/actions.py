"""What well-known actions do, told by their names and inputs."""

import re
from collections.abc import Mapping
from dataclasses import replace

from subsched_dagster.operations.onboarding.reading import shell
from subsched_dagster.operations.onboarding.reading.facts import Cited, Job, Line, Server
from subsched_dagster.operations.onboarding.reading.files import Files, join

DOWNLOAD = ": download an earlier job's files"
_TOOLS = r"setup-(python|node|uv|bun|poetry|pdm)\b|(pnpm)/action-setup|(?:install|actions)-(poetry)|(golangci-lint)-"
_SAME_AS = {
    "download-artifact": DOWNLOAD,
    "pre-commit/action|prek-action": "pre-commit run",
    "cypress-io/": "cypress run",
    "golangci-lint-action": "golangci-lint run",
}
# For each database: the words that name it, and the version to use where none is given.
_DATABASES = {"postgres": (r"postgres(ql)?|pg", "17"), "redis": ("redis", "7"), "mongo": ("mongo(db)?", "8")}
_DATABASES |= {"mysql": ("mysql", "8")}


def read_action(files: Files, job: Job, name: str, given: Mapping[str, str], start: Line) -> None:
    if found := re.search(_TOOLS, name):
        tool = next(filter(None, found.groups()))
        named = given.get(f"{tool}-version-file", "")
        version = given.get(f"{tool}-version") or given.get("version") or files.text(join(named))[:20]
        if version.strip():
            job.versions.setdefault(tool, Cited(version.split()[-1], job.source))
    if "setup-uv" in name and given.get("python-version"):
        job.versions.setdefault("python", Cited(given["python-version"], job.source))
    if "apt" in re.split(r"\W", name) and given.get("packages"):
        job.lines.append(replace(start, text=f"apt-get install {' '.join(given['packages'].split())}"))
    if re.search("retry|xvfb|headless", name):
        job.lines += shell.lines(given.get("command") or given.get("run", ""), start)
    job.lines += [replace(start, text=text) for pattern, text in _SAME_AS.items() if re.search(pattern, name)]
    job.servers += servers(name, given, f"{job.source}, from {name}")


def servers(name: str, given: Mapping[str, str], source: str) -> list[Server]:
    """Return the databases that an action, a shared workflow or a system service is named after."""

    def value(pattern: str) -> str:
        return next((each for key, each in given.items() if re.search(pattern, key)), "")

    found = []
    for kind, (pattern, default) in _DATABASES.items():
        if not re.search(rf"\b({pattern})\b", name.partition("/")[2] or name):
            continue
        version = re.findall(r"\d[\d.]*\d|\d", value(rf"^(({pattern})\W?)?versions?$")) or [default]
        env = {"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"} if kind == "mysql" else {}
        if kind == "postgres":
            env = {"POSTGRES_USER": value("user"), "POSTGRES_DB": value(r"database|\bdb$")}
            env = {key: each for key, each in env.items() if each} | {"POSTGRES_HOST_AUTH_METHOD": "trust"}
        own = {"postgres": 5432, "redis": 6379, "mongo": 27017, "mysql": 3306}[kind]
        ports = (f"{port}:{own}",) if (port := value(r"\bport$")) else ()
        found.append(Server(kind, f"{kind}:{version[-1]}", source, env, ports))
    return found


def image_version(image: str, source: str) -> dict[str, Cited]:
    """Return the language's version in an image's name, such as python:3.11-slim."""
    found = re.search(r"\b(python|node):(?:\d-(?=\d))?(\d[\d.]*)", image)
    return {found[1]: Cited(found[2], source)} if found else {}
