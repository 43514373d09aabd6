"""Takes each clone in a folder from `init` to a gate in the real sandbox, and counts the edits that this needs.

    python benchmarks/onboarding.py FOLDER [NAME...]

`onboarding.txt` lists the repositories. Each is tried on a copy, with a home of its own. If its gate fails and
FOLDER/NAME.yaml exists, that file's sections are laid over what `init` wrote, and each changed key is one edit.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import yaml

from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.local import fetch_from_checkout
from subsched_dagster.home import Home
from subsched_dagster.operations.onboarding.drafting.image import base_image
from subsched_dagster.operations.onboarding.toolchains import detect_stack
from subsched_dagster.operations.projects import open_project
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.stages.gate.bench import Bench
from subsched_dagster.stages.runner.journal import Journal
from subsched_dagster.text import tail

GOAL = 16 / 20


def images(clone):
    stack = detect_stack(clone)
    return [base_image(stack, each) for each in stack.toolchains] + [each.image for each, _ in stack.services.values()]


def changed_keys(written, mended, prefix=""):
    """Lay `mended` over `written`, and return the keys that this changes. A null removes a key."""
    changed = []
    for key, value in mended.items():
        if isinstance(value, dict) and isinstance(written.get(key), dict):
            changed += changed_keys(written[key], value, f"{prefix}{key}.")
        elif written.get(key) != value:
            changed.append(f"{prefix}{key}")
            written.pop(key) if value is None else written.update({key: value})
    return changed


class Trial:
    """A copy of one clone, and the commands that a new user would type in it."""

    def __init__(self, clone, scratch, flags):
        self.root, self.flags = scratch / clone.name, flags
        self.env = os.environ | {"SUBSCHED_HOME": f"{scratch}/home", "XDG_CONFIG_HOME": f"{scratch}/config"}
        self.env.pop("SUBSCHED_DATABASE_URL", None)
        shutil.copytree(clone, self.root, symlinks=True)
        self.log = scratch / "output.log"

    def run(self, *argv):
        """Return the output of a Python command, and whether it succeeded."""
        done = subprocess.run(
            [sys.executable, "-P", *argv],
            cwd=self.root,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        with self.log.open("a") as log:
            log.write(done.stdout)
        return done.stdout, done.returncode == 0

    def failure(self):
        """Run `isolation setup` and the gate, and return why they failed, if they did."""
        for name, argv in {
            "isolation setup": ("-m", "subsched_dagster", "isolation", "setup", *self.flags),
            "the gate": (os.path.abspath(__file__), "--gate", "."),
        }.items():
            output, ok = self.run(*argv)
            if not ok:
                return f"{name}: {tail(output, 1500)}"
        return None


def measure(clone, scratch, flags):
    trial, started = Trial(clone, scratch, flags), time.monotonic()
    said, ok = trial.run("-m", "subsched_dagster", "init", "--force", "--no-agents-md", "--no-claude-md")
    missing = [line.removeprefix("Missing: ") for line in said.splitlines() if line.startswith("Missing: ")]
    failure = trial.failure() if ok else f"init: {tail(said, 1500)}"
    result = {"name": clone.name, "edits": None if failure else 0, "init_said_missing": missing, "failure": failure}
    if failure and ok and (mended := clone.with_name(f"{clone.name}.yaml")).is_file():
        settings = yaml.safe_load((trial.root / "subsched.yaml").read_text())
        result["changed_keys"] = changed_keys(settings, yaml.safe_load(mended.read_text(encoding="utf-8-sig")) or {})
        (trial.root / "subsched.yaml").write_text(yaml.safe_dump(settings))
        result["failure_when_mended"] = failure = trial.failure()
        result["edits"] = None if failure else len(result["changed_keys"])
    return result | {"seconds_to_passing_gate": None if failure else round(time.monotonic() - started, 1)}


def gate(root):
    """Run the setup and the gate on a clean checkout of HEAD, as a task would."""
    project = open_project(Home.locate(), root)
    head = subprocess.check_output(["git", "-C", root, "rev-parse", "HEAD"], text=True).strip()
    fetch_from_checkout(project.checkout, project.repository, head)
    folder = Path(tempfile.mkdtemp(prefix="gate-", dir=project.folder))
    project.repository.clone(folder / "checkout", "gate", head, "base", head)
    with closing(Journal(folder / "gate.log", print)) as journal:
        owner = owner_of(project.name, "-benchmark")
        last = Bench(project.sandbox, project.settings, folder / "checkout", folder / "cache", owner, journal).gate()[
            -1
        ]
    if not last.ok:
        sys.exit(f"{tail(last.output, 1200)}\n{last}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these clones")
    parser.add_argument("--build-network", help="passed to `isolation setup`")
    parser.add_argument("--images", action="store_true", help="only print the images that each clone needs")
    parser.add_argument("--keep", action="store_true", help="keep the copies, with their logs")
    parser.add_argument("--gate", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    folder = options.folder.resolve()
    if options.gate:
        return gate(folder)
    found = [path.parent for path in sorted(folder.glob("*/.git"))]
    if not found or (unknown := set(options.names) - {each.name for each in found}):
        parser.error(f"{folder} has no clone{' named ' + min(unknown) if found else ''}")
    clones = [each for each in found if each.name in options.names or not options.names]
    if options.images:
        return print(json.dumps({each.name: images(each) for each in clones}, indent=2))
    flags, results = ["--build-network", options.build_network] if options.build_network else [], []
    for clone in clones:
        scratch = Path(tempfile.mkdtemp(prefix="onboarding-")).resolve()
        results.append(measure(clone, scratch, flags))
        print(json.dumps(results[-1] | ({"kept": str(scratch)} if options.keep else {})), file=sys.stderr, flush=True)
        if not options.keep:
            shutil.rmtree(scratch, ignore_errors=True)
    unedited = sum(each["edits"] == 0 for each in results)
    unexplained = [each["name"] for each in results if each["failure"] and not each["init_said_missing"]]
    summary = {"repositories": len(results), "unedited": unedited, "failed_with_no_warning": unexplained}
    print(json.dumps(summary | {"results": results}, indent=2))
    sys.exit(unedited < GOAL * len(results))


if __name__ == "__main__":
    try:
        main()
    except SubschedError as error:
        sys.exit(str(error))
