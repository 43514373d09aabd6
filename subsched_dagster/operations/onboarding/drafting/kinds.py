"""Tells what a command of CI is for, by all that it comes to run."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from subsched_dagster.config.isolation import Toolchain
from subsched_dagster.operations.onboarding.reading import scripts, shell
from subsched_dagster.operations.onboarding.reading.facts import UNKNOWN, Line
from subsched_dagster.operations.onboarding.reading.files import Files, join
from subsched_dagster.operations.onboarding.reading.nox import read_nox
from subsched_dagster.operations.onboarding.reading.tox import read_tox


class Kind(Enum):
    SYSTEM = auto()
    SERVER = auto()
    DOCKER = auto()
    BROWSER = auto()
    HOOKS = auto()
    ALTERS = auto()
    """It makes the checkout into something else, such as a user of the built package."""
    TEST = auto()
    INSTALL = auto()
    DOWNLOAD = auto()
    CHECK = auto()
    PREPARE = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Action:
    line: Line
    kind: Kind
    language: Toolchain | None
    reach: tuple[str, ...]
    """The simple commands that it comes to run."""

    @property
    def is_portable(self) -> bool:
        """Whether it means the same outside CI."""
        needs_ci = rf"{UNKNOWN}|\$\{{?(GITHUB|RUNNER|CI)_"
        compares = any(re.search(r"\bnx affected|--(affected|since|shard)\b|^hatch ", each) for each in self.reach)
        return not (compares or "\n" in self.line.text or re.search(needs_ci, self.line.text))


PYTHON_LINTERS = "ruff|mypy|flake8|black|isort|pylint|pyright|basedpyright|ty|pycodestyle|pyflakes|bandit"
NODE_LINTERS = "eslint|tsc|vue-tsc|prettier|biome|oxlint|oxfmt|xo|standard|stylelint|tsd|svelte-check"
_TESTS: dict[Toolchain, str] = {
    "python": r"py\.?test|coverage run|unittest|nose2|trial|stestr|hatch (test|run \S*(test|cov)\S*)|tox|nox"
    r"|(python\S* (-\S+ )*)?(\S*manage\.py|django|django-admin) test|(python\S* (-\S+ )*)?\S*(run_?)?tests?\.py",
    "node": r"((c8|nyc) (.* )?)?(vitest|jest|mocha|ava|tap|tape|borp|uvu|jasmine|(node|tsx) (.* )?--test)"
    r"|(bun|react-scripts) test",
    "go": "go test|gotestsum",
    "rust": r"cargo (\+\S+ )?(test|nextest|llvm-cov)",
}
_CHECKS: dict[Toolchain, str] = {
    "python": PYTHON_LINTERS,
    "node": NODE_LINTERS,
    "go": "golangci-lint|go vet",
    "rust": r"cargo (clippy|fmt)",
}
_INSTALLS: dict[Toolchain, str] = {
    "python": r"(uv )?pip3? install|uv sync|(poetry|pdm|pipenv) (install|sync)",
    "node": r"(npm|pnpm|yarn|bun) ((--prefix|--cwd|-C|--dir) \S+ )?(ci|i|install|clean-install)|yarn(?=( --\S+)*$)",
}
_COMPOSE = r"(docker|podman)[ -]compose"
_BY_PATTERN = {
    Kind.SYSTEM: r"apt(-get)? (-\S+ )*install",
    Kind.SERVER: rf"{_COMPOSE} (.* )?up|docker run (.* )?(-d\w*|--detach)|systemctl start|service \S+ start",
    Kind.DOCKER: rf"docker (run|exec|build|buildx)|{_COMPOSE} (.* )?(run|exec|build)",
    Kind.BROWSER: r"playwright|cypress|karma|wdio|testcafe|web-test-runner|wtr|vitest .*--browser\S*",
    Kind.HOOKS: r"(pre.commit|prek) run",
    Kind.ALTERS: r"sed (.* )?-i\S*|git clone|(npm|pnpm|yarn) (add|i|install) .*\.tgz",
}
_DOWNLOADS = r"curl|wget|gh|conda|mamba|micromamba|brew|snap|gem install"
_NOT_FOR_TESTS = (
    r"build$|build -|(uv|poetry|hatch|flit|pdm) (build|publish)|twine|mkdocs|sphinx-build|codecov|coveralls"
)
_PREPARES = (
    r"psql|createdb|createuser|redis-cli|mysql|cp|mkdir|touch|alembic|prisma|knex|django-admin|flask|maturin|pybabel"
)


def actions_of(files: Files, line: Line, minor: int, depth: int = 4) -> list[Action]:
    """Return a command as one action, or as its parts if they cannot all run in one place."""
    line = replace(line, text=_with_shell(files, line.directory, _unwrapped(shell.expand(line.text, line.env))))
    argv = shell.split(scripts.bare(line.text)) or [""]
    action = _classified(files, line)
    parts: list[Line] = []
    if argv[0] == "tox":
        if "--notest" in argv:
            return []
        parts = read_tox(files, line, argv[1:], minor)
    elif argv[0] == "nox":
        parts = read_nox(files, line, argv[1:])
    elif _is_mixed(action):
        parts = scripts.called(files, line)
    if argv[0] in ("tox", "nox") and not parts and re.search("lint|doc|typ|style|format|mypy", line.text):
        return []
    if parts and depth:
        return [each for part in parts for each in actions_of(files, part, minor, depth - 1)]
    return [replace(action, line=replace(line, text=f"{line.text} {UNKNOWN}")) if argv[0] in ("tox", "nox") else action]


def programs(action: Action, pattern: str) -> list[str]:
    """Return the commands in an action's reach that start with this pattern."""
    plain = (re.sub(r"^(?:pnpm|yarn|bun)(?: run)? (?=\w)", "", scripts.bare(each)) for each in action.reach)
    both = dict.fromkeys([*map(scripts.bare, action.reach), *plain])
    return [each for each in both if re.match(rf"({pattern})([@=]\S+)?( |$)", each) and "--version" not in each]


def _unwrapped(text: str) -> str:
    text = re.sub(r"^mkdir (?!-)", "mkdir -p ", text)  # a gate may run twice in one checkout
    return re.sub(r"^(sudo( -[A-Z]+)*|time|xvfb-run( -\S+)*) (?!-)", "", text)


def _with_shell(files: Files, directory: str, text: str) -> str:
    """Have bash run a script that names no interpreter, as it does in CI. The sandbox would choose `sh`."""
    program = text.partition(" ")[0]
    script = files.text(directory, program) if "/" in program else ""
    return f"bash {text}" if script and not script.startswith("#!") and "\0" not in script else text


def _is_mixed(action: Action) -> bool:
    elsewhere = "|".join(["tox|nox", _BY_PATTERN[Kind.SYSTEM], _BY_PATTERN[Kind.SERVER]])
    installs = action.kind is Kind.TEST and programs(action, "|".join(_INSTALLS.values()))
    return bool(installs or programs(action, elsewhere))


def _classified(files: Files, line: Line) -> Action:
    action = Action(line, Kind.OTHER, None, tuple(scripts.reach(files, line)))
    name = scripts.script_name(line.text)
    folder = join(line.directory, *shell.option(shell.split(line.text), *scripts.FOLDER_OPTIONS)[:1])
    is_script = name in scripts.package_scripts(files, folder) if name else False
    for kind, pattern in _BY_PATTERN.items():
        # What a script does besides its tests does not make it something else.
        if programs(action, pattern) and (kind not in (Kind.ALTERS, Kind.HOOKS) or not _language(action, _TESTS)):
            return replace(action, kind=kind)
    if language := _language(action, _TESTS):
        return replace(action, kind=Kind.TEST, language=language)
    if language := _language(action, _INSTALLS):
        return replace(action, kind=Kind.INSTALL, language=language)
    if programs(action, _DOWNLOADS):
        return replace(action, kind=Kind.DOWNLOAD)
    if re.match(r"(build|compile|generate|codegen|db|migrat|prisma|seed)", name) and not re.search("doc|site", name):
        return replace(action, kind=Kind.PREPARE, language="node")
    if name != "test" and (language := _language(action, _CHECKS)):
        return replace(action, kind=Kind.CHECK, language=language)
    if re.match(r"(ci:)?(test|unit|spec|cover)", name):
        return replace(action, kind=Kind.TEST, language="node")
    if is_script and re.search("lint|check|types", name):
        return replace(action, kind=Kind.CHECK, language="node")
    is_own = (not name and scripts.called(files, line)) or programs(action, r"(python\S* )?\S+\.py")
    if (is_own or programs(action, _PREPARES)) and not programs(action, _NOT_FOR_TESTS):
        return replace(action, kind=Kind.PREPARE, language="node" if name or line.text.startswith("npx") else None)
    return action


def _language(action: Action, patterns: dict[Toolchain, str]) -> Toolchain | None:
    return next((language for language, pattern in patterns.items() if programs(action, pattern)), None)
