"""Records this version's store and interface, for later versions' tests. Usage: python -m tests.release.record"""

import json
import os
from importlib.metadata import version
from pathlib import Path

from benchmarks.scratch import scratch_home
from tests.release import stored
from tests.release.interface import interface
from tests.rig.github import GitHubDouble
from tests.rig.site import Site

with scratch_home("release") as folder, GitHubDouble(folder / "github") as github:
    os.environ["GH_TOKEN"] = github.token
    stored.prepare(hub := Site(folder, github))
    stored.work(hub)
    (target := Path(__file__).with_name(version("subsched-dagster"))).mkdir()  # a record is never replaced
    (target / "store.sql").write_text(stored.dump(hub), encoding="utf-8")
    (target / "shown.json").write_text(json.dumps(stored.shown(hub), indent=1) + "\n")
    (target / "interface.txt").write_text("\n".join(sorted(interface(hub))) + "\n")
