"""Runs `init` on a made-up repository, and reads back what it wrote."""

import json
import textwrap
from dataclasses import dataclass

from subsched_dagster.config.settings import Settings

CI = ".github/workflows/ci.yml"


@dataclass
class Draft:
    settings: Settings
    said: str
    text: str

    @property
    def setup(self):
        return [str(step).partition(" --registry")[0] for step in self.settings.verification.setup_steps]

    @property
    def gate(self):
        return [str(step).partition(" --reporter")[0] for step in self.settings.verification.gate_steps]

    @property
    def services(self):
        return self.settings.verification.services

    @property
    def missing(self):
        return "\n".join(line for line in self.said.splitlines() if line.startswith("Missing: "))


def draft(site, files):
    site.commit(
        {name: textwrap.dedent(text) if isinstance(text, str) else json.dumps(text) for name, text in files.items()}
    )
    said = site.cli("init", "--force").out
    return Draft(site.project.settings, said, (site.root / "subsched.yaml").read_text())


def workflow(*steps, **job):
    """Return a workflow with one job. A step that is text is a command."""
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {"on": ["pull_request"], "jobs": {"test": {"runs-on": "ubuntu-latest", "steps": steps, **job}}}
