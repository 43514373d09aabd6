"""Chooses the CI jobs that become the gate: for each language and folder, the plainest one that tests."""

import re
from dataclasses import dataclass, replace

from subsched_dagster.config.isolation import Toolchain
from subsched_dagster.operations.onboarding.drafting.kinds import Action, Kind, actions_of
from subsched_dagster.operations.onboarding.drafting.stack import Stack, add, cite, usable
from subsched_dagster.operations.onboarding.reading.facts import Job, Line
from subsched_dagster.operations.onboarding.reading.files import Files

_SPECIAL = re.compile(
    r"e2e|end.to.end|integration|bench|perf|fuzz|smoke|example|downstream|docs?\b|release|publish|deploy|nightly|legacy"
    r"|minim|lowest|oldest|pypy|types?\b|codspeed|compat|bun\b|deno",
    re.IGNORECASE,
)
_OWN_DOCKERFILE = "install it in your own Dockerfile (`subsched isolation setup --dockerfile`)"


@dataclass(frozen=True)
class Work:
    """A job, with what each of its commands is for."""

    job: Job
    actions: list[Action]

    def of(self, *kinds: Kind) -> list[Action]:
        return [each for each in self.actions if each.kind in kinds]

    @property
    def can_be_copied(self) -> bool:
        altered = self.of(Kind.ALTERS) and self.job.builders
        return not altered and any(each.is_portable for each in self.of(Kind.TEST))


def work_of(files: Files, job: Job, minor: int) -> Work:
    own = re.match(r"3\.(\d+)", job.versions["python"].value) if "python" in job.versions else None
    lines = [line for line in job.lines if files.is_folder(line.directory)]
    actions = [each for line in lines for each in actions_of(files, line, int(own[1]) if own else minor)]
    if any(re.match(r"git config .*user\.email", line.text) for line in lines):  # HOME does not last
        identity = {"NAME": "Tests", "EMAIL": "tests@example.com"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
        actions = [_with_env(each, env) if each.kind is Kind.TEST else each for each in actions]
    return Work(job, [_with_env(each, {}) for each in actions])


def _with_env(action: Action, more: dict[str, str]) -> Action:
    return replace(action, line=replace(action.line, env=usable(action.line.env) | more))


def testing_jobs(all_work: list[Work]) -> list[Work]:
    best: dict[tuple[Toolchain | None, str], Work] = {}
    for work in sorted(all_work, key=_oddness):
        for action in work.of(Kind.TEST):
            is_special = _SPECIAL.search(f"{work.job.source} {action.line.directory}")
            if not (is_special and any(language == action.language for language, _ in best)):
                best.setdefault((action.language, action.line.directory), work)
    return [work for work in all_work if any(work is each for each in best.values())]


def _oddness(work: Work) -> tuple[int, ...]:
    obstacles = len(work.of(Kind.DOCKER, Kind.BROWSER, Kind.DOWNLOAD, Kind.ALTERS))
    has_other_database = any(re.search("mysql|maria|mssql|oracle", each.image) for each in work.job.servers)
    is_special = bool(_SPECIAL.search(work.job.source))
    # A job that is called `tests` is more likely to run them all than one called `property-tests`.
    qualifiers = set(re.findall("[a-z]+", work.job.name.lower())) - {"test", "tests", "unit", "pytest", "run"}
    is_partial = bool(qualifiers - {"build", "ci", "linux", "ubuntu", "python", "node", "and", "lint", "check"})
    ties = len(qualifiers), len(work.job.source)
    return is_special, has_other_database, is_partial, not work.can_be_copied, obstacles, *ties


def commands_of(files: Files, work: Work, minor: int, stack: Stack, *kinds: Kind) -> list[Action]:
    """Return a job's commands of these kinds, with its installs and with what prepares for them."""
    last = max(place for place, each in enumerate(work.actions) if each.kind in kinds)
    built = [each for job in work.job.builders for each in work_of(files, job, minor).of(Kind.PREPARE)]
    taken = []
    for place, action in enumerate([*built, *work.actions], -len(built)):
        if action.kind in kinds or (action.kind in (Kind.INSTALL, Kind.PREPARE) and place < last):
            if action.is_portable:
                taken.append(action)
            else:
                stack.leave_out(action.line, "it depends on values or commits that only CI has")
                if action.kind is Kind.INSTALL:  # no text stands for all that the manifest declares
                    taken.append(replace(action, line=replace(action.line, text=""), reach=()))
        elif Kind.TEST in kinds and _is_unknown_check(action, is_after_tests=place > last):
            stack.leave_out(action.line, "it is neither the tests nor a known linter")
        elif action.kind is Kind.DOWNLOAD and place < last and Kind.TEST in kinds:
            add(stack.missing, f"CI runs {cite(action.line)} before its tests. If they need that, {_OWN_DOCKERFILE}.")
    return taken


def _is_unknown_check(action: Action, *, is_after_tests: bool) -> bool:
    return (action.kind is Kind.PREPARE and is_after_tests) or bool(re.search(" --(check|exit-code)", action.line.text))


def note_other_tests(all_work: list[Work], chosen: list[Work], stack: Stack) -> None:
    """Name the jobs that run other tests than the gate's, or the same with other servers."""

    def tests(work: Work) -> set[tuple[str, ...]]:
        servers = sorted(each.image.partition(":")[0] for each in work.job.servers)
        return {(each.line.text, each.line.directory, *servers) for each in work.of(Kind.TEST)}

    taken = {each for work in chosen for each in tests(work)}
    for work in all_work:
        if not tests(work) <= taken:
            taken |= tests(work)
            servers = "".join(f" and its service {each.image}" for each in work.job.servers[:1])
            stack.leave_out(
                work.of(Kind.TEST)[0].line, f"the gate is a plainer job. Add this{servers} if it should count"
            )


def note_what_cannot_run(all_work: list[Work], chosen: list[Work], stack: Stack) -> None:
    """Name the browsers and containers. They are missing if the gate has to do without a job that needs them."""
    for work in all_work:
        for action in work.of(Kind.BROWSER, Kind.DOCKER)[-1:]:
            if not chosen or any(work is each for each in chosen):
                add(stack.missing, cannot_run(action.line, action.kind))
            elif action.kind is Kind.BROWSER or "test" in action.line.text:
                stack.leave_out(action.line, f"it needs {'a browser' if action.kind is Kind.BROWSER else 'Docker'}")


def cannot_run(line: Line, kind: Kind) -> str:
    if kind is Kind.BROWSER:
        return f"{cite(line)} needs a browser, which the image lacks. To have it in the gate, {_OWN_DOCKERFILE}."
    cure = "Put the servers in verification.services, and the command that the container runs in verification.commands."
    return f"{cite(line)} needs Docker, which a sandbox never has. {cure}"


def only_checks(work: Work) -> bool:
    """Say whether a job lints the checkout as it is, and tests nothing."""
    is_special = re.search(
        r"docs?\b|example|release|publish|deploy|autofix|bench|compat", work.job.source, re.IGNORECASE
    )
    return bool(work.of(Kind.CHECK)) and not (is_special or work.of(Kind.TEST, Kind.ALTERS, Kind.BROWSER, Kind.DOCKER))
