"""The commands for Go and Rust. Their tests always run through a tool that writes a report."""

import re

from subsched_dagster.config.isolation import Toolchain
from subsched_dagster.operations.onboarding import reporters
from subsched_dagster.operations.onboarding.drafting.kinds import Action, Kind
from subsched_dagster.operations.onboarding.drafting.stack import Stack, add, unpinned
from subsched_dagster.operations.onboarding.reading.facts import Line
from subsched_dagster.operations.onboarding.reading.files import Files, join
from subsched_dagster.workspace.repository import TEST_REPORT


def add_defaults(files: Files, language: Toolchain, start: Line, stack: Stack) -> None:
    folder, source = start.directory, join(start.directory, "go.mod" if language == "go" else "Cargo.toml")
    if language == "go":
        manager, install, tests, report = "go", "go mod download", [reporters.GO], TEST_REPORT
    else:
        doctests = ["cargo test --doc"] * files.has(folder, "src/lib.rs")  # nextest runs none
        manager, install, tests, report = "cargo", "cargo fetch", [reporters.CARGO, *doctests], reporters.CARGO_REPORT
    stack.use(language, manager)
    stack.install(Line(install, source, folder))
    for text in tests:
        stack.run(Line(text, source, folder, start.env))
    add(stack.reports, join(folder, report))


def add_commands(files: Files, actions: list[Action], stack: Stack) -> None:
    for action in actions:
        if action.kind is Kind.TEST and action.language:
            add_defaults(files, action.language, action.line, stack)
        elif action.kind is Kind.CHECK:
            tool = (
                "rust" if "clippy" in str(action.reach) else "golangci-lint" if "golangci" in str(action.reach) else ""
            )
            if tool and not (tool in stack.versions and re.search(r"\d\.\d", stack.versions[tool].value)):
                stack.leave_out(action.line, unpinned(tool))
            else:
                stack.run(action.line)
        elif action.kind is Kind.PREPARE:
            stack.run(action.line)
