"""What a pass's worker must be shown of the operator's files, in a container or in a pod."""

import os
from pathlib import Path

from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project

AUTHORITIES = ("SSL_CERT_FILE", "GIT_SSL_CAINFO")


def authority_files() -> list[Path]:
    return [Path(os.environ[name]) for name in AUTHORITIES if name in os.environ]


def files_to_read(project: Project, task: Task | None) -> list[Path]:
    settings, app = project.settings, project.settings.forge.app
    paths = [project.checkout.settings_file, *map(settings.isolation.auth.of, settings.agents_with_login)]
    paths += [*settings.isolation.password_files, app.private_key_file if app and task and task.is_issue else None]
    return [path for path in paths if path]
