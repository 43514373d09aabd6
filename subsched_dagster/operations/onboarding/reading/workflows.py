"""Reads the workflows of GitHub, Gitea and Forgejo, with the repository's own actions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from subsched_dagster.operations.onboarding.reading import actions, matrix, shell
from subsched_dagster.operations.onboarding.reading.compose import from_options
from subsched_dagster.operations.onboarding.reading.expressions import Context, fill, holds
from subsched_dagster.operations.onboarding.reading.facts import Cited, Job, Line, Server
from subsched_dagster.operations.onboarding.reading.files import Files, items, join, scalar, table, variables, words

_FOLDERS = (".forgejo/workflows", ".gitea/workflows", ".github/workflows")
_MAX_DEPTH = 3


def read_workflows(files: Files, wanted: Mapping[str, int]) -> list[Job]:
    """Return the jobs that check a pull request or a push to a branch, on Linux."""
    found = (path for folder in _FOLDERS for path in sorted((files.root / folder).glob("*.y*ml")))
    paths = [path.relative_to(files.root).as_posix() for path in found]
    reader = _Reader(files, wanted)
    return [job for path in paths if _checks_changes(files.yaml(path).get("on")) for job in reader.jobs(path, {}, 0)]


def _checks_changes(on: object) -> bool:
    events, push = {*table(on), *words(on)}, table(on, "push")
    return bool(events & {"pull_request", "merge_group"}) or ("push" in events and set(push) != {"tags"})


def _filled(values: object, context: Context) -> dict[str, str]:
    return {name: fill(value, context) for name, value in variables(values).items()}


def _defaults(inputs: object) -> dict[str, str]:
    return {name: scalar(table(each).get("default")) for name, each in table(inputs).items()}


@dataclass(frozen=True)
class _Reader:
    files: Files
    wanted: Mapping[str, int]

    def jobs(self, path: str, given: Mapping[str, str], depth: int) -> list[Job]:
        workflow = self.files.yaml(path)
        inputs = {**_defaults(table(workflow, "on", "workflow_call", "inputs")), **given}
        found: list[Job] = []
        for name, written in table(workflow, "jobs").items():
            spec, job = table(written), Job(name, f"{path}, job {name}")
            context = {"inputs": inputs, "matrix": matrix.choose(table(spec, "strategy").get("matrix"), self.wanted)}
            system = fill(" ".join(words(spec.get("runs-on"))), context)
            if matrix.OTHER_SYSTEM.search(system) or not _counts(spec, context):
                continue
            if (uses := scalar(spec.get("uses"))).startswith("./"):
                found += (
                    self.jobs(join(uses), _filled(spec.get("with"), context), depth + 1) if depth < _MAX_DEPTH else []
                )
            elif uses:
                job.shared = Cited(uses.partition("@")[0], job.source)
                job.servers = actions.servers(job.shared.value, _filled(spec.get("with"), context), job.source)
                found.append(job)
            elif self._read_job(job, workflow, spec, context):
                needed = [each for each in found if each.name in words(spec.get("needs"))]
                job.builders = needed if any(line.text == actions.DOWNLOAD for line in job.lines) else []
                found.append(job)
        return found

    def _read_job(self, job: Job, workflow: dict[str, Any], spec: dict[str, Any], context: Context) -> bool:
        env = _environment(job, workflow, context, {})
        env = _environment(job, spec, context, env)
        context = {**context, "env": env}
        image = scalar(spec.get("container")) or table(spec, "container").get("image")
        job.versions |= actions.image_version(fill(image, context), job.source)
        for name, service in table(spec, "services").items():
            if image := fill(table(service).get("image"), context):
                ports = tuple(fill(port, context) for port in words(service.get("ports")))
                command = fill(service.get("command"), context)
                server = Server(name, image, job.source, _filled(service.get("env"), context), ports, command)
                job.servers.append(from_options(server, shell.split(fill(service.get("options"), context))))
        run = table(workflow, "defaults", "run") | table(spec, "defaults", "run")
        return self._read_steps(job, spec.get("steps"), context, env, fill(run.get("working-directory"), context), 0)

    def _read_steps(
        self, job: Job, steps: object, context: Context, env: dict[str, str], directory: str, depth: int
    ) -> bool:
        """Add the steps to the job. Return False if they work on another repository."""
        for step in map(table, items(steps)):
            if not _counts(step, context):
                continue
            own = _environment(job, step, context, env) if "run" in step else dict(env)
            inside = {**context, "env": own}
            given, uses = _filled(step.get("with"), inside), scalar(step.get("uses"))
            start = Line("", job.source, join(fill(step.get("working-directory"), inside) or directory), own)
            if uses.startswith("actions/checkout") and given.get("repository") and not given.get("path"):
                return False
            if uses.startswith(("./", "$/")):
                action = self.files.yaml(self.files.first(join(uses[2:]), "action.yml", "action.yaml") or "")
                inside["inputs"] = _filled(_defaults(action.get("inputs")), inside) | given
                if depth < _MAX_DEPTH:
                    self._read_steps(job, table(action, "runs").get("steps"), inside, env, "", depth + 1)
            elif uses:
                actions.read_action(self.files, job, uses.partition("@")[0], given, start)
            elif not re.match("python|pwsh|powershell|cmd|node", scalar(step.get("shell"))):
                job.lines += shell.lines(fill(step.get("run"), inside), start, env)
        return True


def _counts(spec: dict[str, Any], context: Context) -> bool:
    """Say whether a job or step runs, and its failure fails CI."""
    return holds(spec.get("if"), context) and fill(spec.get("continue-on-error"), context) != "true"


def _environment(job: Job, spec: dict[str, Any], context: Context, outer: Mapping[str, str]) -> dict[str, str]:
    job.secrets += [name for name, value in variables(spec.get("env")).items() if re.search(r"\bsecrets\.", value)]
    return {**outer, **_filled(spec.get("env"), {**context, "env": outer})}
