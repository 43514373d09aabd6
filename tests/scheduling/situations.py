from datetime import UTC, datetime
from pathlib import Path

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.grant import Consents, Grant
from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.scheduling.situation import Situation
from tests.rig.site import merged

NOW = datetime(2026, 1, 1, tzinfo=UTC)
SETTINGS = {"agents": {"one": {"command": ["true"]}}, "isolation": {"backend": "host"}}
GRANT = Grant(id="g", project="app", holder="run", consents=Consents(native=True), selection=Selection(mode="all-open"))


def issue(key, *depends_on, labels=(), spec=None, **fields):
    spec = Spec(source="issue", title="A task", labels=labels, depends_on=tuple(map(str, depends_on)), **spec or {})
    return Task(project="app", key=str(key), spec=spec, **fields)


def situation(*tasks, grants=(GRANT,), capacities=(), now=NOW, **settings):
    project = ProjectState(name="app", root=Path("/app"), git_dir=Path("/app/.git"))
    by_agent = {capacity.agent: capacity for capacity in capacities}
    settings = Settings.model_validate(merged(SETTINGS, settings))
    return Situation(project, settings, {task.key: task for task in tasks}, grants, by_agent, now)
