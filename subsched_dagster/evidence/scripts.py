"""Finds the files that steer the tests: runners' settings, and the scripts that the gate calls, however deep."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from pathspec import GitIgnoreSpec

from subsched_dagster.evidence.sections import RUNNER_SETTINGS
from subsched_dagster.workspace.tree import Tree

_STEERING = GitIgnoreSpec.from_lines(
    """
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py
    sitecustomize.py usercustomize.py *.pth /pytest.py /pytest/ /_pytest/ entry_points.txt
    jest.config.* vitest.config.* vitest.*.config.* vitest.workspace.* jest.setup.* vitest.setup.* setupTests.*
    .mocharc* ava.config.* .taprc node.config.json babel.config.* .babelrc* .npmrc .env.test /node_modules/
    [Mm]akefile GNUmakefile *.mk [Jj]ustfile Taskfile.y*ml nextest.toml **/.cargo/config*
    """.split()  # noqa: SIM905
)
_WORD = r"""["']?(?:\$\(?\{?\w+\}?\)?/|<rootDir>/)?([\w./-]+)"""
_INTERPRETERS = r"sh|bash|zsh|exec|env|run|python[\d.]*|node|tsx|ts-node|\$\(\w+\)"
_COMMAND = re.compile(rf"""(?:^|[;&|(`]|": *"|= *")[ \t@-]*(?:\w+=\S* +)*{_WORD}""", re.MULTILINE)
_INTERPRETED = re.compile(rf"(?<![\w.-])(?=(?:(?:{_INTERPRETERS}) +(?:-[a-zA-Z]{{1,4}} +)*|-m ){_WORD})")
_OPTIONS = r"source|\.|cat|-?include|-p|-c|-r|--config|--config-file|--require|--import|--env-file|--setupFiles\w*"
_READ = (
    re.compile(rf"(?<![\w.-])(?=(?:(?:{_OPTIONS}|make -f)[ =]|@|<(?!rootDir) ?){_WORD})"),
    re.compile(rf"\$\((?:shell )?(?:head|tail|grep|sed|xargs)\b[^()\n]{{0,200}} {_WORD}\)"),
    re.compile(r"^from ([\w.]+) import (?:\*|.*\bpytest_)", re.MULTILINE),
)
_FOLDER = re.compile(rf"(?:\bcd|-C|--directory|--prefix|--cwd|--dir)[ =]{_WORD}")
_RUNS_TESTS = re.compile(r"pytest|unittest|vitest|jest|mocha|node:test|\btest\b['\"]|(?:--|npm |run |go |cargo )test\b")
_LOADED = re.compile(
    r"""\b(?:setupFiles\w*|globalSetup|testEnvironment|\w*[rR]unner|reporters|preset|pytest_plugins)"""
    r"""["']?\s*[:=]\s*(\[[^\]]{0,2000}\]|\([^)]{0,2000}\)|\S+)"""
)
_ENDINGS = ("", ".py", ".js", ".ts", ".mjs", ".cjs")
_PROGRAMS = (".py", ".js", ".ts", ".mjs", ".cjs", ".mts", ".go", ".rs")
_ROUNDS = 10


def is_steering(path: str) -> bool:
    return _STEERING.match_file(path)


def called_by(commands: Sequence[str], tree: Tree) -> set[str]:
    """Return the files that the commands, or the settings and scripts that steer them, run or load.

    A file that is only an argument, as for a linter, is not one. Nor is the product, which a Makefile may start too.
    """
    settings = {path for path in tree.sizes if is_steering(path) or posixpath.basename(path) in RUNNER_SETTINGS}
    has_tests = re.compile(r"\btest\b['\"]?\s*:")
    found = {path for path in tree.sizes if "vite.config." in path and has_tests.search(tree.text(path))}
    found |= {path for line in commands for path in _named_in(line, "", tree)}
    pending = found | settings
    for _ in range(_ROUNDS):
        tree.load(pending)
        named = {each for path in pending for each in _named_in(_commands_in(path, tree), path, tree)}
        pending, found = named - found, found | named
    return {path for path in found if posixpath.basename(path) not in RUNNER_SETTINGS}


def _commands_in(path: str, tree: Tree) -> str:
    """Return the part of a file that can name a script. A manifest's other parts name the product's own files."""
    graft = RUNNER_SETTINGS.get(posixpath.basename(path))
    return graft("", tree.text(path)) if graft else tree.text(path)


def _named_in(text: str, source: str, tree: Tree) -> Iterator[str]:
    """Yield the files that a text calls. `source` is its own file, and is empty for one of the gate's commands."""
    folder = posixpath.dirname(source)
    folders = {"", folder, *(posixpath.join(folder, name) for name in _FOLDER.findall(text)[:20])}
    read = [word for pattern in _READ for word in pattern.findall(text)]
    read += [word for value in _LOADED.findall(text) for word in re.findall(rf"""(?=["']){_WORD}""", value)]
    yield from _files(read, folders, tree)
    commands = _files(() if source.endswith(_PROGRAMS) else _COMMAND.findall(text), folders, tree)
    programs = {path for path in commands if path.endswith(".sh") or tree.text(path).startswith("#!")}
    for path in programs | _files(_INTERPRETED.findall(text), folders, tree):
        is_shell = path.endswith(".sh") or bool(re.match(r"#!.*sh\b", tree.text(path)))
        calls_on = is_shell and _files(_INTERPRETED.findall(tree.text(path)), folders, tree)
        is_for_tests = _RUNS_TESTS.search(tree.text(path)) or re.search("test|check|lint" if is_shell else "test", path)
        if calls_on or is_for_tests or (not source and (is_shell or not _is_tested(path, tree))):
            yield path


def _is_tested(program: str, tree: Tree) -> bool:
    """Say whether a test imports the program, which makes it part of the product."""
    tests = [path for path in tree.sizes if path.endswith(_PROGRAMS) and re.search("test|spec", path)]
    name = re.escape(posixpath.basename(program).partition(".")[0])
    tree.load(tests)
    return any(re.search(rf"\b(?:import|from|require)\b.{{0,200}}\b{name}\b", tree.text(path)) for path in tests)


def _files(words: Iterable[str], folders: Iterable[str], tree: Tree) -> set[str]:
    names = {
        name for word in set(words) for name in (*(word + end for end in _ENDINGS), f"{word.replace('.', '/')}.py")
    }
    return {posixpath.normpath(posixpath.join(start, name)) for start in folders for name in names} & tree.sizes.keys()
