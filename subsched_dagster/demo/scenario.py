"""Makes the demo's scratch repository."""

import shlex
import shutil
import sys
from pathlib import Path

import yaml

from subsched_dagster.config.settings import FILE_NAME
from subsched_dagster.errors import InvalidInput
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.repository import TEST_REPORT

MANIFEST = "demo-tasks.yaml"


def create_repository(path: Path) -> Path:
    """Make the repository with its settings and manifest. An earlier demo's is kept, so that the demo resumes."""
    if (path / MANIFEST).exists():
        return path
    try:
        path.mkdir(parents=True)
    except OSError as error:
        raise InvalidInput(f"cannot make {path}: {error.strerror}; choose another --dir") from None
    agent = [sys.executable, str(Path(__file__).with_name("agent.py"))]
    gate = [sys.executable, str(Path(__file__).with_name("run_tests.py")), TEST_REPORT]
    settings = {
        "agents": {
            "scripted-a": {"command": [*agent, "--runs-out"], "priority": 100},
            "scripted-b": {"command": agent, "priority": 90},
        },
        "execution": {"concurrency": 2},
        "verification": {"commands": [shlex.join(gate)], "reports": [TEST_REPORT]},
        "isolation": {"backend": "host"},
    }
    (path / FILE_NAME).write_text(yaml.safe_dump(settings, sort_keys=False))
    (path / "README.md").write_text("# Till\n\nPrices a shopping basket.\n")
    shutil.copyfile(Path(__file__).with_name(MANIFEST), path / MANIFEST)
    git = Git(path, {"user.name": "subsched demo", "user.email": "demo@localhost"})
    git("init", "--quiet", "--initial-branch", "main")
    git("config", "commit.gpgsign", "false")  # or the demo would ask for the operator's key
    git("add", "--all")
    git("commit", "--quiet", "--message", "Start the till")
    return path
