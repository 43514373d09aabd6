"""Reads a development container's settings."""

import posixpath
import re

from subsched_dagster.operations.onboarding.reading import actions
from subsched_dagster.operations.onboarding.reading.compose import read_compose
from subsched_dagster.operations.onboarding.reading.facts import Cited, Job
from subsched_dagster.operations.onboarding.reading.files import Files, join, scalar, table, words


def read_devcontainer(files: Files) -> Job:
    """Return its versions and servers, as a job with no commands."""
    path = files.first("", ".devcontainer/devcontainer.json", ".devcontainer.json") or ""
    settings, folder, job = files.commented_json(path), posixpath.dirname(path), Job("devcontainer", path)
    dockerfile = files.text(join(folder, scalar(table(settings, "build").get("dockerfile"))))
    for image in [scalar(settings.get("image")), *re.findall(r"^FROM .*", dockerfile, re.MULTILINE)]:
        job.versions |= actions.image_version(image, path)
    for name, feature in table(settings, "features").items():
        if (tool := re.search(r"/(python|node|go)\b", name)) and (version := scalar(table(feature).get("version"))):
            job.versions[tool[1]] = Cited(version, path)
    servers = read_compose(files, [join(folder, each) for each in words(settings.get("dockerComposeFile"))])
    job.servers = [each for each in servers if each.name != settings.get("service")]
    return job
