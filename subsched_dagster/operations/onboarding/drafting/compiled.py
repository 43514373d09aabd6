"""The commands for Go and Rust. Their tests always run through a tool that writes a report."""

import re
import shlex

from subsched_dagster.config.isolation import Toolchain
from subsched_dagster.operations.onboarding import reporters
from subsched_dagster.operations.onboarding.drafting.kinds import Action, Kind
from subsched_dagster.operations.onboarding.drafting.stack import Stack, add, cite, unpinned
from subsched_dagster.operations.onboarding.reading import scripts, shell
from subsched_dagster.operations.onboarding.reading.facts import Line
from subsched_dagster.operations.onboarding.reading.files import Files, join
from subsched_dagster.workspace.repository import TEST_REPORT

_RUNNER = re.compile(r"go test|gotestsum(?:.*? --(?= )|.*)|cargo (?:\+\S+ )?(?:test|nextest run|llvm-cov(?: nextest)?)")
_GO_OUTPUT = re.compile(r" -(?:v|json)(?!\S)| -(?:count|coverprofile)[ =]\S+")
_CARGO_BUILDS = re.compile(
    r" (?:--(?:workspace|all|all-features|no-default-features|release|locked)"
    r"|(?:--features|-F|--package|-p|--exclude)[ =](?:\"[^\"]*\"|'[^']*'|\S+))(?!\S)"
)
_CARGO_TARGETS = re.compile(r" (?:--(?:lib|bins|tests|all-targets)|--(?:test|bin)[ =]\S+)(?!\S)")
_CARGO_OUTPUT = re.compile(r" (?:--(?:verbose|quiet|no-fail-fast|nocapture|doc)?|-v+|-q)(?!\S)")


def add_defaults(files: Files, language: Toolchain, start: Line, stack: Stack, typed: str | None = None) -> None:
    """`typed` has the arguments that CI gives the tests."""
    folder, manifest = start.directory, join(start.directory, "go.mod" if language == "go" else "Cargo.toml")
    if language == "go":
        manager, install, report = "go", "go mod download", TEST_REPORT
        tests = [reporters.for_go() if typed is None else reporters.for_go(shell.split(_GO_OUTPUT.sub("", typed)))]
    else:
        manager, install, report = "cargo", "cargo fetch", reporters.CARGO_REPORT
        builds, targets = (shell.split("".join(each.findall(typed or ""))) for each in (_CARGO_BUILDS, _CARGO_TARGETS))
        tests = [reporters.for_cargo([*builds, *targets])]
        if files.has(folder, "src/lib.rs") and not targets:  # nextest runs no doctests
            tests.append(shlex.join(["cargo", "test", "--doc", *builds]))
    stack.use(language, manager)
    stack.install(Line(install, manifest, folder))
    for text in tests:
        stack.run(Line(text, manifest if typed is None else start.source, folder, start.env))
    add(stack.reports, join(folder, report))


def _arguments(action: Action, stack: Stack) -> str | None:
    """Return the arguments of CI's test command, and name those that the gate cannot have."""
    commands = (each.partition(" | tee")[0] for each in map(scripts.bare, action.reach))
    typed = next((each[found.end() :] for each in commands if (found := _RUNNER.match(each))), None)
    if typed is None or re.search(r"[$`<>]", typed) or " | " in action.line.text.partition(" | tee")[0]:
        add(stack.left_out, f"the arguments of {cite(action.line)}: they need a shell, so all the tests run")
        return None
    lost = _CARGO_OUTPUT.sub("", _CARGO_TARGETS.sub("", _CARGO_BUILDS.sub("", typed))).strip()
    if action.language == "rust" and lost:
        add(stack.left_out, f"`{lost}` of {cite(action.line)}: the gate runs nextest, which words that differently")
    return typed


def add_commands(files: Files, actions: list[Action], stack: Stack) -> None:
    for action in actions:
        if action.kind is Kind.TEST and action.language:
            add_defaults(files, action.language, action.line, stack, _arguments(action, stack))
        elif action.kind is Kind.CHECK:
            tool = (
                "rust" if "clippy" in str(action.reach) else "golangci-lint" if "golangci" in str(action.reach) else ""
            )
            if tool and not (tool in stack.versions and re.search(r"\d[.-]\d", stack.versions[tool].value)):
                stack.leave_out(action.line, unpinned(tool))
            else:
                stack.run(action.line)
        elif action.kind is Kind.PREPARE:
            stack.run(action.line)
