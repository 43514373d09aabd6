"""Reads `.gitlab-ci.yml`. The files that it includes are not read."""

import re
from collections.abc import Mapping
from typing import Any

from subsched_dagster.operations.onboarding.reading import actions, matrix, shell
from subsched_dagster.operations.onboarding.reading.facts import Job, Line, Server
from subsched_dagster.operations.onboarding.reading.files import Files, items, scalar, table, variables, words

_FILE = ".gitlab-ci.yml"


def read_gitlab(files: Files, wanted: Mapping[str, int]) -> list[Job]:
    document, jobs = files.yaml(_FILE), []
    shared = {key: document[key] for key in ("image", "services", "before_script") if key in document}
    for name in document:
        spec = shared | table(document, "default") | _extended(document, name, 5)
        optional = spec.get("allow_failure") == "true" or spec.get("when") == "manual"
        if name.startswith(".") or "script" not in spec or optional:
            continue
        job = Job(name, f"{_FILE}, job {name}")
        axes = table(next(iter(items(table(spec, "parallel").get("matrix"))), None))
        env = variables(matrix.choose({key: items(each) for key, each in axes.items()}, wanted))
        for key, value in (variables(document.get("variables")) | variables(spec.get("variables"))).items():
            env[key] = shell.expand(value, env)
        job.versions = actions.image_version(shell.expand(_image(spec.get("image")), env), job.source)
        for service in items(spec.get("services")):
            image = shell.expand(_image(service), env)
            alias = scalar(table(service).get("alias")) or re.sub(r":.*", "", image).replace("/", "-")
            own = {key: value for key, value in env.items() if re.match("POSTGRES_|MYSQL_|MARIADB_|MONGO_", key)}
            job.servers.append(Server(alias, image, job.source, own | variables(table(service).get("variables"))))
        script = [line for key in ("before_script", "script") for each in items(spec.get(key)) for line in words(each)]
        job.lines = shell.lines("\n".join(script), Line("", job.source, env=env))
        jobs.append(job)
    return jobs


def _extended(document: dict[str, Any], name: str, depth: int) -> dict[str, Any]:
    own = table(document, name)
    merged: dict[str, Any] = {}
    for each in [*(_extended(document, base, depth - 1) for base in words(own.get("extends")) if depth), own]:
        merged |= each | {"variables": table(merged, "variables") | table(each, "variables")}
    return merged


def _image(value: object) -> str:
    return scalar(value) or scalar(table(value).get("name"))
