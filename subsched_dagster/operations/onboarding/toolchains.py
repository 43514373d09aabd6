"""Tells from a repository's files how it is installed and tested: by its CI if it can, else by its manifests."""

import posixpath
import re
from dataclasses import replace
from pathlib import Path

from subsched_dagster.config.isolation import Toolchain
from subsched_dagster.operations.onboarding import registries
from subsched_dagster.operations.onboarding.drafting import choosing, compiled, gaps, node, python, services, versions
from subsched_dagster.operations.onboarding.drafting.choosing import Work
from subsched_dagster.operations.onboarding.drafting.kinds import Action, Kind, actions_of
from subsched_dagster.operations.onboarding.drafting.stack import Stack, add
from subsched_dagster.operations.onboarding.reading import compose, precommit
from subsched_dagster.operations.onboarding.reading.devcontainer import read_devcontainer
from subsched_dagster.operations.onboarding.reading.facts import Cited, Job, Line
from subsched_dagster.operations.onboarding.reading.files import Files
from subsched_dagster.operations.onboarding.reading.gitlab import read_gitlab
from subsched_dagster.operations.onboarding.reading.workflows import read_workflows

DEPENDENCY_FILES = ("*.lock", "*-lock.*", "requirements*.txt", "pyproject.toml", "package.json", "go.sum", "Pipfile")
_MANIFESTS: dict[Toolchain, tuple[str, ...]] = {
    "python": python.MANIFESTS,
    "go": ("go.mod",),
    "rust": ("Cargo.toml",),
    "node": ("package.json",),
}
_NOT_THE_PROJECT = re.compile(r"(^|/)(docs?|examples?|samples?|demos?|tests?|bench\w*|scripts|tools|website|e2e)(/|$)")


def detect_stack(root: Path) -> Stack:
    files, stack = Files(root), Stack()
    units = _units(files)
    folders = [folder for _, folder in units][::-1] or [""]
    own = {tool: each for folder in folders for tool, each in versions.accepted(files, folder).items()}
    pinned = {tool: each for folder in folders for tool, each in versions.pinned(files, folder).items()}
    near = versions.DEFAULTS | own | pinned
    minor = int(near["python"].value.split(".")[1])
    wanted = {"python": minor, "node": int(near["node"].value.split(".")[0])}
    all_work = [
        choosing.work_of(files, job, minor) for job in read_workflows(files, wanted) + read_gitlab(files, wanted)
    ]
    chosen, container = choosing.testing_jobs(all_work), read_devcontainer(files)
    stack.versions = _versions([container, *(each.job for each in [*all_work, *chosen[::-1]])], chosen, own) | pinned

    for work in chosen:
        services.add_from_job(files, work, stack)
        if work.can_be_copied:
            _add_job(files, choosing.commands_of(files, work, minor, stack, Kind.TEST, Kind.CHECK), stack)
        else:
            stack.leave_out(work.of(Kind.TEST)[0].line, "that job tests in a way that only CI can")
    tested = {each.language for work in chosen if not work.can_be_copied for each in work.of(Kind.TEST)}
    is_own_gate = bool(stack.gate)
    for language, folder in units:
        if not is_own_gate or (language in tested and language not in stack.toolchains):
            _add_defaults(files, language, folder, minor, stack)
    if guessed := not stack.gate:
        _add_placeholder(files, units, stack)
    if all_work and not chosen and not any(work.job.shared for work in all_work):
        add(stack.left_out, "CI's commands: none was recognised as the tests, so compare the gate with them")
    if not chosen:
        _add_servers_without_ci(files, all_work, container, stack)
    _share_variables(stack, chosen)
    _add_checks(files, all_work, chosen, minor, stack)
    choosing.note_other_tests(all_work, chosen, stack)
    choosing.note_what_cannot_run(all_work, chosen, stack)
    gaps.add_gaps(files, chosen, stack, guessed=guessed)
    registries.add_hosts(files, stack)
    return stack


def _units(files: Files) -> list[tuple[Toolchain, str]]:
    """Return each folder that is a project of its own, with its language."""
    found: list[tuple[Toolchain, str]] = []
    for language, names in _MANIFESTS.items():
        folders = [posixpath.dirname(path) for path in files.paths if posixpath.basename(path) in names]
        inner = [each for each in dict.fromkeys(folders) if each.count("/") < 2 and not _NOT_THE_PROJECT.search(each)]
        is_only_a_workspace = language == "python" and "project" not in files.manifest("pyproject.toml") and inner[1:]
        if "" in folders and not (is_only_a_workspace and "workspace" in files.text("pyproject.toml")):
            found.append((language, ""))
        else:
            found += [(language, each) for each in inner if each and posixpath.dirname(each) not in inner[1:]]
    return found


def _versions(jobs: list[Job], chosen: list[Work], accepted: dict[str, Cited]) -> dict[str, Cited]:
    """Return the tools' versions, a later job's first. A language's is taken only from where it is tested."""
    found = dict(accepted)
    for job in jobs:
        for tool, cited in job.versions.items():
            if tool not in versions.FORMS:
                found[tool] = cited
            elif version := re.match(rf"v?({versions.FORMS[tool]})", cited.value):
                is_tested = any(job is work.job for work in chosen)
                if is_tested or (job is jobs[0] and tool not in accepted):
                    found[tool] = replace(cited, value=version[1])
    return found


def _add_job(files: Files, actions: list[Action], stack: Stack) -> None:
    """Hand each language its share of a job. What has no language goes to the first."""
    languages = list(dict.fromkeys(each.language for each in actions if each.kind in (Kind.TEST, Kind.CHECK)))
    built = [each for each in actions if each.kind is Kind.PREPARE and each.language not in (None, *languages)]
    if built:  # such as the front end that a server's tests serve
        node.add_builds(files, built, stack)
    for language in languages:
        own = [each for each in actions if (each.language or languages[0]) == language]
        adder = {"python": python.add_commands, "node": node.add_commands}.get(str(language), compiled.add_commands)
        adder(files, own, stack)


def _add_defaults(files: Files, language: Toolchain, folder: str, minor: int, stack: Stack) -> None:
    if language == "node":
        actions = [each for line in node.default_lines(files, folder) for each in actions_of(files, line, minor)]
        for action in actions:
            if action.kind in (Kind.BROWSER, Kind.DOCKER):
                add(stack.missing, choosing.cannot_run(action.line, action.kind))
        services.add_from_job(files, Work(Job("", ""), actions), stack)
        if stack.gate or any(each.kind is Kind.TEST for each in actions) or len(actions) == 1:
            node.add_commands(files, [each for each in actions if each.kind in (Kind.TEST, Kind.CHECK)], stack)
    elif language != "python":
        compiled.add_defaults(files, language, Line("", "", folder), stack)
    elif not files.first(folder, "tox.ini") or not _add_tox(files, folder, minor, stack):
        has_tests = any(re.search(r"test[^/]*\.py$", path) for path in files.paths if path.startswith(folder))
        if has_tests or len(_units(files)) == 1:
            python.add_defaults(files, folder, stack)


def _add_tox(files: Files, folder: str, minor: int, stack: Stack) -> bool:
    work = choosing.work_of(files, Job("tox", "", [Line("tox", "", folder)]), minor)
    if work.can_be_copied:
        _add_job(files, choosing.commands_of(files, work, minor, stack, Kind.TEST), stack)
    return work.can_be_copied


def _add_placeholder(files: Files, units: list[tuple[Toolchain, str]], stack: Stack) -> None:
    language, folder = units[0] if units else ("python", "")
    (node.add_placeholder if language == "node" else python.add_defaults)(files, folder, stack)


def _add_servers_without_ci(files: Files, all_work: list[Work], container: Job, stack: Stack) -> None:
    shared = [work.job for work in all_work if work.job.shared and re.search("test|ci", work.job.shared.value)]
    described = container.servers or compose.read_compose(files, compose.default_files(files, ""))
    databases = [each for each in described if services.DATABASES.search(each.image)]
    for server in databases or [each for job in shared for each in job.servers]:
        services.add_server(server, stack)
    services.point_clients_at_postgres(stack)
    for cited in filter(None, (job.shared for job in shared[:1])):
        cure = "Compare the gate with it, and add the databases and variables that it sets up."
        add(stack.missing, f"CI ({cited.source}) is in another repository, {cited.value}, and was not read. {cure}")


def _share_variables(stack: Stack, chosen: list[Work]) -> None:
    """Move the variables that all of CI's tests have to `verification.env`, so that agents get them too."""
    tests = [each.line for work in chosen if work.can_be_copied for each in work.of(Kind.TEST)]
    for name, value in tests[0].env.items() if tests else ():
        # Node's own would change what the setup installs, and git's the author of an agent's commits.
        if not name.startswith(("NODE_", "GIT_")) and all(each.env.get(name) == value for each in tests):
            stack.env[name] = Cited(value, tests[0].source)
    for place, entry in enumerate(stack.gate):
        shared = {name: cited.value for name, cited in stack.env.items()}
        own = {name: value for name, value in entry.step.env.items() if shared.get(name) != value}
        stack.gate[place] = replace(entry, step=entry.step.model_copy(update={"env": own}))


def _add_checks(files: Files, all_work: list[Work], chosen: list[Work], minor: int, stack: Stack) -> None:
    """Add the linters that CI's other jobs run, for the languages that the gate tests."""
    for work in all_work:
        if any(work is each and work.can_be_copied for each in chosen) or not choosing.only_checks(work):
            continue
        actions = choosing.commands_of(files, work, minor, stack, Kind.CHECK)
        _add_job(files, [each for each in actions if each.language in (None, *stack.toolchains)], stack)
    is_enforced = precommit.has_own_ci(files) or any(work.of(Kind.HOOKS) for work in all_work)
    if "python" in stack.toolchains and is_enforced:
        python.add_hooks(files, stack)
