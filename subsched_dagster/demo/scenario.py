"""Makes the demo's scratch repository, and stands in for the person where there is no UI."""

import shlex
import shutil
import sys
from pathlib import Path

import yaml

from subsched_dagster.config.settings import FILE_NAME
from subsched_dagster.demo.agent import load_work
from subsched_dagster.errors import InvalidInput
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations import control
from subsched_dagster.project import Project
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.repository import TEST_REPORT

MANIFEST = "demo-tasks.yaml"


def create_repository(path: Path, *, slowly: bool) -> Path:
    """Make the repository with its settings and manifest. An earlier demo's is kept, so that the demo resumes."""
    if (path / MANIFEST).exists():
        return path
    try:
        path.mkdir(parents=True)
    except OSError as error:
        raise InvalidInput(f"cannot make {path}: {error.strerror}; choose another --dir") from None
    agent = [sys.executable, str(Path(__file__).with_name("agent.py")), *(["--slowly"] if slowly else [])]
    gate = [sys.executable, str(Path(__file__).with_name("run_tests.py")), TEST_REPORT]
    settings = {
        "agents": {
            "scripted-a": {"command": [*agent, "--runs-out"], "priority": 100},
            "scripted-b": {"command": agent, "priority": 90},
        },
        "execution": {"concurrency": 3},
        "verification": {"commands": [shlex.join(gate)], "reports": [TEST_REPORT]},
        "isolation": {"backend": "host"},
    }
    (path / FILE_NAME).write_text(yaml.safe_dump(settings, sort_keys=False))
    for name, text in load_work()["base"].items():
        (path / name).write_text(text)
    shutil.copyfile(Path(__file__).with_name(MANIFEST), path / MANIFEST)
    git = Git(path, {"user.name": "subsched demo", "user.email": "demo@localhost"})
    git("init", "--quiet", "--initial-branch", "main")
    git("config", "commit.gpgsign", "false")  # or the demo would ask for the operator's key
    git("add", "--all")
    git("commit", "--quiet", "--message", "Start the till")
    return path


def answer(project: Project, task: Task) -> str | None:
    """Deal with a hold that the script has planned, as a maintainer would, and say what that has changed."""
    match task.hold_code:
        case HoldCode.AGENT_ASKED:
            return control.resolve(project, task.key, "Yes, refund the tax too.")
        case HoldCode.PROTECTED if task.weakened:
            return control.resolve(project, task.key, "Keep that test. A negative price is still an error.")
        case HoldCode.PROTECTED:
            return control.approve(project, task.key)
        case HoldCode.PICK:
            return control.pick(project, task.key, 2)
    return None
