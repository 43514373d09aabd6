"""Words a Node project's commands for the sandbox."""

import posixpath
import re
import shlex
from dataclasses import replace

from subsched_dagster.operations.onboarding import registries, reporters
from subsched_dagster.operations.onboarding.drafting.kinds import NODE_LINTERS, Action, Kind, actions_of, programs
from subsched_dagster.operations.onboarding.drafting.stack import Stack, add, cite, unpinned
from subsched_dagster.operations.onboarding.reading import scripts, shell
from subsched_dagster.operations.onboarding.reading.facts import Cited, Line
from subsched_dagster.operations.onboarding.reading.files import Files, join, scalar, table
from subsched_dagster.sandbox.cache import CACHE, PNPM_STORE

LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_KEPT_OPTIONS = ("--legacy-peer-deps", "--force", "--ignore-engines")
_ONLY_TESTS = ("test-ci", "test:ci", "test:unit", "test-unit", "unit")
_ADDONS = re.compile(
    r"""(^|["'/ ])(node-gyp|node-addon-api|nan|prebuild-install|(better-)?sqlite3|bcrypt|argon2|pg-native)["'@]""",
    re.MULTILINE,
)
"""Packages that are compiled as they are installed, or that such packages use."""
_PNPM_FOR_LOCK = {"5": "7", "6": "8"}


def add_commands(files: Files, actions: list[Action], stack: Stack) -> None:
    """Add one job's commands. Its dependencies are installed as their lock file asks, whatever CI types."""
    said = [word for each in actions if each.kind is Kind.INSTALL for word in shell.split(each.line.text)]
    runs = [each for each in actions if each.kind is not Kind.INSTALL]
    for check in [each for each in runs if each.kind is Kind.CHECK]:
        if why := _why_not(files, check):
            stack.leave_out(check.line, why)
            runs.remove(check)
    if not any(each.kind in (Kind.TEST, Kind.CHECK) for each in runs):
        return
    for action in runs:
        line = _without_loose_linters(files, action, stack) if action.kind is Kind.TEST else action.line
        if action.language == "node":
            folder = join(line.directory, *shell.option(shell.split(line.text), *scripts.FOLDER_OPTIONS)[:1])
            manager = _install(files, folder, said, stack)
            line = _through(manager, line) if len(action.reach) == 1 else line
        if action.kind is Kind.TEST:
            _add_tests(files, line, stack)
        else:
            stack.run(line)


def _why_not(files: Files, check: Action) -> str:
    if any(re.search(r" --(write|fix)\b| -w\b", each) for each in check.reach):
        return "it rewrites files"
    if not (files.nearest(check.line.directory, *LOCKS) or programs(check, NODE_LINTERS)):
        return unpinned("its tools")
    return unpinned(loose[0]) if (loose := _loose_linters(files, check)) else ""


def _loose_linters(files: Files, action: Action) -> list[str]:
    lock = files.text(files.nearest(action.line.directory, *LOCKS) or "")
    declared = table(files.manifest(action.line.directory, "package.json"), "devDependencies")
    names = [each.split()[0] for each in programs(action, NODE_LINTERS)]
    packages = [{"tsc": "typescript", "biome": "@biomejs/biome"}.get(name, name) for name in names]
    return [name for name in packages if name not in lock and not scalar(declared.get(name))[:1].isdigit()]


def _without_loose_linters(files: Files, tests: Action, stack: Stack) -> Line:
    """Return a script that only tests, in place of one that also runs a linter with no pinned version."""
    if not (loose := _loose_linters(files, tests)):
        return tests.line
    known = scripts.package_scripts(files, tests.line.directory)
    for name in (each for each in _ONLY_TESTS if each in known):
        line = replace(tests.line, text=f"{tests.line.text.split()[0]} run {name}")
        parts = actions_of(files, line, 0)
        if [each.kind for each in parts] == [Kind.TEST] and not _loose_linters(files, parts[0]):
            stack.leave_out(tests.line, unpinned(loose[0]))
            return line
    add(stack.missing, f"{cite(tests.line)} also lints: {unpinned(loose[0])}. Commit a lock file.")
    return tests.line


def _through(manager: str, line: Line) -> Line:
    """Have the package manager start a program that only a package script would find."""
    if re.match(r"(npm|npx|pnpm|yarn|bunx?|node|make|bash|sh|\S*/\S*)( |$)", line.text):
        return line
    start = {"npm": "npx", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}[manager]
    return replace(line, text=f"{start} {line.text}")


def _add_tests(files: Files, line: Line, stack: Stack) -> None:
    known, argv = scripts.package_scripts(files, line.directory), shell.split(line.text)
    name, mirror = scripts.script_name(line.text), _mirror(files, line.directory)
    if name in known and not shell.option(argv, *scripts.FOLDER_OPTIONS, "--filter", "-F") and "-r" not in argv:
        reporting = reporters.for_script(argv[0], known, mirror, name, line.text)
    else:
        reporting = reporters.for_command(line.text, mirror)
    for text in reporting.setup:
        stack.install(Line(text, "subsched, for the test report", line.directory))
    for text in reporting.commands:
        stack.run(replace(line, text=text))
    add(stack.reports, *(join(line.directory, each) for each in reporting.reports))


def _mirror(files: Files, directory: str) -> str:
    """Return the option that names the operator's registry, unless the repository names its own."""
    if re.search(r"^registry\s*=", files.text(files.nearest(directory, ".npmrc") or ""), re.MULTILINE):
        return ""
    return f" --registry {shlex.quote(mirror)}" if (mirror := registries.node_registry().mirror) else ""


def _install(files: Files, directory: str, said: list[str], stack: Stack) -> str:
    """Add the command that installs a folder's dependencies, and return its package manager."""
    lock = files.nearest(directory, *LOCKS)
    is_member = "workspaces" in files.manifest("package.json") or files.has("pnpm-workspace.yaml")
    home = posixpath.dirname(lock) if lock else "" if is_member else directory
    if lock and home != directory and not is_member and files.has(directory, "package.json"):
        home, lock = directory, None
    manager, version = _manager(files, home, lock, said, stack)
    stack.use("node", manager)
    mirror, env = _mirror(files, home), {"HUSKY": "0"} if '"husky' in files.text(home, "package.json") else {}
    if _ADDONS.search(files.text(lock or "") + files.text(home, "package.json")) or files.has(home, "binding.gyp"):
        env["npm_config_nodedir"] = "/usr/local"  # the image's own headers, which node-gyp would download
    if manager == "yarn" and not version.startswith("1"):
        # Yarn 2 and later ignore the usual variable for a proxy, and npm's settings.
        text = (
            f'YARN_HTTPS_PROXY="$HTTPS_PROXY" YARN_HTTP_PROXY="$HTTP_PROXY" yarn install{" --immutable" * bool(lock)}'
        )
        if mirror and "npmRegistryServer" not in files.yaml(join(home, ".yarnrc.yml")):
            env["YARN_NPM_REGISTRY_SERVER"] = shell.split(mirror)[-1].rstrip("/")
    else:
        unlocked = {"npm": "install --no-package-lock", "bun": "install --no-save"}.get(
            manager, "install --no-lockfile"
        )
        verb = unlocked if not lock else "ci" if manager == "npm" else "install --frozen-lockfile"
        options = [each for each in _KEPT_OPTIONS if each in said] + ["--no-audit", "--no-fund"] * (manager == "npm")
        text = " ".join([manager, verb, *options]) + mirror
    if manager == "pnpm" and int(version.partition(".")[0]) < 11:  # a later one reads a variable of its own
        stack.env["npm_config_store_dir"] = Cited(
            f"{CACHE}/{PNPM_STORE}", "subsched, to keep pnpm's store in the cache"
        )
    if not any(
        each.step.run.startswith(f"{manager} {text.split()[1]}") and (each.step.directory or "") == home
        for each in stack.setup
    ):
        stack.install(Line(text, lock or join(home, "package.json"), home, env))
    return manager


def _manager(files: Files, home: str, lock: str | None, said: list[str], stack: Stack) -> tuple[str, str]:
    """Return the package manager and its version, which the image then gets."""
    package = files.manifest(home, "package.json")
    wanted = table(package, "devEngines", "packageManager")
    pin = scalar(package.get("packageManager")) or f"{wanted.get('name')}@{wanted.get('version')}"
    if pinned := re.match(r"\^?(npm|pnpm|yarn|bun)@\D*(\d+(?:\.\d+)*(?:-[\w.]+)?)", pin):
        manager = pinned[1]
        stack.versions[manager] = Cited(pinned[2], join(home, "package.json"))
    else:
        manager = (
            LOCKS[posixpath.basename(lock)] if lock else next((each for each in said if each in LOCKS.values()), "npm")
        )
    if manager != "npm" and not re.fullmatch(r"\d[\w.-]*", stack.versions.get(manager, Cited("", "")).value):
        text = files.text(lock or "")[:500]
        form = "".join(re.findall(r"(?:lockfileVersion|__metadata:\s+version): '?(\d+)", text)[:1])
        yarn = "1" if not form else "3" if int(form) < 8 else "4"
        version = {"pnpm": _PNPM_FOR_LOCK.get(form, "10"), "yarn": yarn, "bun": "1"}[manager]
        stack.versions[manager] = Cited(version, lock or "the default")
    return manager, stack.versions[manager].value if manager in stack.versions else ""


def default_lines(files: Files, directory: str) -> list[Line]:
    """Return the usual commands for a folder's package.json, where CI gives none."""
    known, source = scripts.package_scripts(files, directory), join(directory, "package.json")
    lock = files.nearest(directory, *LOCKS)
    manager, _ = _manager(files, posixpath.dirname(lock) if lock else directory, lock, [], Stack())
    names = [name for name in ("test", "lint") if name in known and "no test specified" not in known[name]]
    texts = [f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}" for name in names]
    if "test" not in names and ("workspaces" in files.manifest(source) or files.has(directory, "pnpm-workspace.yaml")):
        everywhere = {"npm": "npm test --workspaces --if-present", "pnpm": "pnpm -r test"}
        texts = [everywhere[manager], *texts] if manager in everywhere else texts
    return [Line(text, source, directory) for text in texts]


def add_placeholder(files: Files, directory: str, stack: Stack) -> None:
    stack.run(Line(f"{_install(files, directory, [], stack)} test", "the default", directory))


def add_builds(files: Files, actions: list[Action], stack: Stack) -> None:
    for action in actions:
        _install(files, action.line.directory, [], stack)
        stack.run(action.line)
