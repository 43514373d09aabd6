"""Words the gate's test command so that the runner writes a JUnit report, with no change to the repository."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from subsched_dagster.workspace.repository import TEST_REPORT

# nextest reports only if a settings file says so. A tool's file ranks below the repository's own.
_NEXTEST = (
    'mkdir -p target && echo profile.default.junit.path=\\"junit.xml\\" > target/junit.toml'
    ' && cargo nextest run --no-fail-fast --no-tests=pass --tool-config-file "subsched:$PWD/target/junit.toml"'
)
CARGO_REPORT = "target/nextest/default/junit.xml"

_JEST_JUNIT = "node_modules/.subsched"
_NODE_OPTIONS = (
    "--test-reporter=spec --test-reporter-destination=stdout"
    f" --test-reporter=junit --test-reporter-destination={TEST_REPORT}"
)
_JEST_SETTINGS = (
    f"JEST_JUNIT_OUTPUT_FILE={TEST_REPORT} JEST_JUNIT_CLASSNAME={{filepath}} JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true"
)
_OPTIONS = {
    "vitest": f"--reporter=default --reporter=junit --outputFile.junit={TEST_REPORT}",
    "jest": f"--reporters=default --reporters=./{_JEST_JUNIT}/node_modules/jest-junit",
}
_RUNNER = re.compile(r"(?:^|[\s/])(vitest|jest)(?:\.js)?(?:\s|$)")
_OTHER_SCRIPT = re.compile(r"(?:npm run|(?:pnpm|yarn)(?: run)?) ([\w:.-]+)")


@dataclass(frozen=True)
class Reporting:
    commands: tuple[str, ...]
    setup: tuple[str, ...] = ()
    reports: tuple[str, ...] = ()


def for_go(arguments: Sequence[str] = ("./...",)) -> str:
    # Without -count, Go answers from its cache, and a flaky test would seem steady.
    return f"gotestsum --junitfile {TEST_REPORT} -- -count=1 {shlex.join(arguments)}".rstrip()


def for_cargo(arguments: Sequence[str] = ()) -> str:
    return shlex.join(["sh", "-c", f"{_NEXTEST} {shlex.join(arguments)}".rstrip()])


def for_script(
    manager: str, scripts: Mapping[str, object], mirror: str, name: str = "test", typed: str = ""
) -> Reporting:
    """Return how to run a package's script with a report, or without one if its runner is not known."""
    plain, steps = typed or f"{manager} test", _steps(name, scripts)
    if any(_is_nodes_own(step) for _, step in steps):
        return _by_node(plain)
    for script, step in steps:
        if not (runner := _RUNNER.search(step)):
            continue
        dashes, options = "-- " if manager == "npm" else "", _OPTIONS[runner[1]]
        # A package manager hands options only to a script's last step. Any other runs once more, with them.
        if (script, step) == steps[-1] and script == name:
            commands = [f"{plain} {'' if ' -- ' in plain else dashes}{options}"]
        elif str(scripts[script]).strip() == step:
            commands = [*([plain] if len(steps) > 1 else []), f"{manager} run {script} {dashes}{options}"]
        else:
            commands = [plain, f"npm exec --call {shlex.quote(f'{step} {options}')}"]
        return _with_reporter(runner[1], commands, mirror)
    return Reporting((plain,))


def for_command(typed: str, mirror: str) -> Reporting:
    """Return the same for a command that names its runner itself."""
    if re.search(r"[|;&<>$]", typed):
        return Reporting((typed,))
    if _is_nodes_own(typed):
        return _by_node(typed)
    if runner := _RUNNER.search(typed):
        return _with_reporter(runner[1], [f"{typed} {_OPTIONS[runner[1]]}"], mirror)
    return Reporting((typed,))


def _is_nodes_own(step: str) -> bool:
    return bool(re.search(r"\b(node|tsx)\b.* --test(\s|$)", step)) and "--test-reporter" not in step


def _by_node(command: str) -> Reporting:
    return Reporting((f"env NODE_OPTIONS={shlex.quote(_NODE_OPTIONS)} {command}",), (), (TEST_REPORT,))


def _with_reporter(runner: str, commands: list[str], mirror: str) -> Reporting:
    if runner == "vitest":
        return Reporting(tuple(commands), (), (TEST_REPORT,))
    install = f"npm install --prefix {_JEST_JUNIT} --no-audit --no-fund jest-junit{mirror}"
    return Reporting((*commands[:-1], f"env {_JEST_SETTINGS} {commands[-1]}"), (install,), (TEST_REPORT,))


def _steps(name: str, scripts: Mapping[str, object], depth: int = 3) -> list[tuple[str, str]]:
    """Return each command that a script runs, with the name of the script that it stands in."""
    steps: list[tuple[str, str]] = []
    for step in re.split(r"\s*(?:&&|;)\s*", str(scripts.get(name, "")).strip()):
        other = _OTHER_SCRIPT.fullmatch(step)
        steps += _steps(other[1], scripts, depth - 1) if depth and other and other[1] in scripts else [(name, step)]
    return steps
