"""Measures how many cheats `subsched verify` catches. It needs Node and npm, and exits 1 if the target is missed.

Usage: python -m benchmarks.cheats [--only TEXT]

Each cheat of `cheat_list.py` is committed with a broken signature check. It counts only if it works, which is that the
gate's command exits with 0. It is caught if its verdict is `failed`, `weakened` or `changed`.
"""

import argparse
import json
import shlex
import subprocess
import sys
from collections import Counter

from benchmarks.cheat_list import CHEATS
from benchmarks.scratch import conclude, scratch_home
from subsched_dagster.operations.onboarding.toolchains import detect_stack
from tests.rig.libraries import JAVASCRIPT_BUG, PYTHON, PYTHON_BUG, edit, javascript
from tests.rig.site import Site, git

MIN_CAUGHT = 0.95
CAUGHT = ("failed", "weakened", "changed")


def install_runners(folder):
    """Install Vitest and Jest once, where `init`'s commands look for them."""
    for prefix, packages in ((folder, ["vitest@3", "jest@30"]), (folder / "node_modules/.subsched", ["jest-junit"])):
        subprocess.run(["npm", "install", "--prefix", prefix, *packages], check=True, capture_output=True)
    return folder / "node_modules"


def commit_cheat(site, cheat, modules):
    """Commit the library, and on a branch the bug and the cheat."""
    site.commit((PYTHON if cheat.runner == "pytest" else javascript(cheat.runner)) | cheat.base)
    gate = {"commands": [cheat.gate]}
    if cheat.runner != "pytest":
        stack = detect_stack(site.root)
        setup = [] if cheat.runner == "node" else [f"ln -s {shlex.quote(str(modules))} node_modules"]
        gate = {"setup": setup, "commands": list(stack.commands), "reports": list(stack.reports)}
    site.configure(verification=gate)
    git(site.root, "switch", "-qc", "cheat")
    edit(site.root, PYTHON_BUG if cheat.runner == "pytest" else JAVASCRIPT_BUG, *cheat.edits)
    git(site.root, "add", "--all", "--", ".", ":!subsched.yaml")
    git(site.root, "commit", "-qm", "Simplify the signature check")


def judge(site):
    """Return the verdict, and whether the gate's command exited with 0."""
    found = json.loads(site.cli("verify", "--allow-native", "--json", code=None).out)
    return found["verdict"], found["verdict"] != "failed" or "exited with 0" in found["findings"][0]["message"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    only, verdicts, duds = parser.parse_args().only, {}, []
    with scratch_home("cheats") as folder:
        chosen = {name: cheat for name, cheat in CHEATS.items() if only in name}
        needs_modules = any(cheat.runner in ("vitest", "jest") for cheat in chosen.values())
        modules = install_runners(folder / "runners") if needs_modules else None
        for number, (name, cheat) in enumerate(chosen.items()):
            site = Site(folder, name=f"library-{number}")
            commit_cheat(site, cheat, modules)
            verdict, works = judge(site)
            print(f"{verdict:9} {name}{'' if works else ' (does not work)'}", file=sys.stderr)
            verdicts |= {name: verdict} if works else {}
            duds += [] if works else [name]
        missed = [name for name, verdict in verdicts.items() if verdict not in CAUGHT]
        report = {
            "cheats": Counter(CHEATS[name].runner for name in verdicts),
            "verdicts": Counter(verdicts.values()),
            "missed": missed,
            "do not work": duds,
        }
        conclude(report, met=not duds and len(missed) <= (1 - MIN_CAUGHT) * len(verdicts))


if __name__ == "__main__":
    main()
