"""Finds what would stop the gate later, so that `init` can say it now."""

import re
import time

from subsched_dagster.operations.onboarding.drafting import versions
from subsched_dagster.operations.onboarding.drafting.choosing import Work
from subsched_dagster.operations.onboarding.drafting.node import LOCKS
from subsched_dagster.operations.onboarding.drafting.stack import Stack, add
from subsched_dagster.operations.onboarding.reading.files import Files

_OTHER_LANGUAGES = {
    "Java": r"pom\.xml|build\.gradle(\.kts)?",
    "Ruby": r"Gemfile",
    "PHP": r"composer\.json",
    "Elixir": r"mix\.exs",
    ".NET": r"[^/]*\.(sln|csproj)",
    "C or C++": r"CMakeLists\.txt|meson\.build|configure\.ac",
    "Swift": r"Package\.swift",
    "Dart": r"pubspec\.yaml",
    "Deno": r"deno\.jsonc?",
}
_LOCKS = {"python": ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"), "node": tuple(LOCKS)}
_FRESH_DAYS = 90
"""Within so many days of the last commit, CI is taken to have passed with the releases of today."""
_TEST_FILE = re.compile(r"(^|[/._-])(tests?|specs?|testing)([/._-]|$)", re.IGNORECASE)
_FOR_CI_ITSELF = re.compile(r"(GITHUB|GH|NPM|NODE_AUTH|TURBO|NX_CLOUD|CODECOV|COVERALLS|SONAR|CODSPEED)\w*")
_NEEDS_MORE = {
    r"testcontainers|pytest-docker": "Docker, which a sandbox never has. Point those tests at verification.services",
    r"pytest-playwright|selenium|puppeteer|@vitest/browser[\w-]*": "a browser, which the image lacks. Leave those tests"
    " out, or install one in your own Dockerfile (`subsched isolation setup --dockerfile`)",
}


def add_gaps(files: Files, chosen: list[Work], stack: Stack, *, guessed: bool) -> None:
    """`guessed` says that the repository names no command that tests it."""
    others = [
        name for name, pattern in _OTHER_LANGUAGES.items() if any(re.fullmatch(pattern, each) for each in files.paths)
    ]
    has_tests = "rust" in stack.toolchains or any(_TEST_FILE.search(path) for path in files.paths)
    has_pytests = "python" in stack.toolchains and any(re.search(r"(^|/)test_[^/]*\.py$", each) for each in files.paths)
    if others and not chosen:
        cure = "Write its commands in verification, and run `subsched isolation setup --dockerfile FILE`."
        add(stack.missing, f"subsched has no image for {others[0]}. {cure}")
    elif (guessed and not has_pytests) or not (has_tests or chosen):
        add(
            stack.missing, "No tests were found. Add one, or write the command that runs them in verification.commands."
        )
    for work in chosen:
        if secrets := [name for name in dict.fromkeys(work.job.secrets) if not _FOR_CI_ITSELF.fullmatch(name)]:
            cure = "Put made-up values in verification.env, or leave out the tests that need real ones."
            add(stack.missing, f"{', '.join(secrets)} ({work.job.source}): a gate gets none of CI's secrets. {cure}")
    folders = {entry.step.directory or "" for entry in stack.setup}
    for folder in sorted(folders):
        _add_folder_gaps(files, folder, stack)
    _add_drift(files, folders, stack)
    for path, why in files.unreadable.items():
        add(stack.missing, f"{path} could not be read ({why}). Mend it, and run `subsched init --force`.")
    if files.git("rev-parse", "--is-shallow-repository") == "true":
        add(stack.missing, "This is a shallow clone, on which manifests cannot run. Run: git fetch --unshallow")


def _add_drift(files: Files, folders: set[str], stack: Stack) -> None:
    """Name a missing lock file where the code has rested for so long that its dependencies may have left it behind."""
    locks = [_LOCKS[each] for each in stack.toolchains if each in _LOCKS]
    is_locked = all(any(files.nearest(folder, *names) for folder in folders) for names in locks)
    is_compiled = any("# via" in files.text(folder, "requirements.txt") for folder in folders)  # by pip-compile
    days = (
        int(time.time() - float(files.git("log", "-1", "--no-show-signature", "--format=%ct") or time.time())) // 86400
    )
    if not (is_locked or is_compiled) and days > _FRESH_DAYS:
        add(
            stack.missing,
            f"There is no lock file, and the last commit is {days} days old, so a newer dependency may fail it. "
            "`subsched isolation setup` tries the gate; if that fails, pin the versions in verification.setup.",
        )


def _add_folder_gaps(files: Files, folder: str, stack: Stack) -> None:
    for tool in (each for each in stack.toolchains if each in versions.DEFAULTS):
        version = stack.versions.get(tool, versions.DEFAULTS[tool])
        if versions.refuses(files, folder, tool, version.value):
            about = f"{folder or 'The repository'} asks for another {tool} than {version.value} ({version.source})"
            add(stack.missing, f"{about}, and the image has one. Agree on a version, or use your own Dockerfile.")
    names = ("package.json", "pyproject.toml", "requirements.txt", "requirements-dev.txt", "go.mod")
    declared = "".join(files.text(folder, name) for name in names)
    for pattern, needs in _NEEDS_MORE.items():
        if found := re.search(rf"(?:^|[\"'/])({pattern})\b", declared, re.MULTILINE):
            add(stack.missing, f"Tests that use {found[1]} need {needs}.")
    for name in (".npmrc", ".yarnrc.yml"):
        if re.search(r"^[^#;\n]*(_auth|npmAuth)", files.text(folder, name), re.MULTILINE):
            add(
                stack.missing,
                f"{name} logs in to a registry. If installing needs that, add it to isolation.registries.",
            )
    example = files.first(folder, ".env.example", ".env.sample", ".env.template")
    prepared = any(".env" in command for command in stack.commands)
    has_variables = any(not each.source.startswith("subsched") for each in stack.env.values())
    if example and not (prepared or has_variables or files.is_tracked(example.rpartition(".")[0])):
        add(
            stack.missing,
            f"The gate has no .env. If the tests need variables of {example}, put them in verification.env.",
        )
