"""Finds the files that steer the tests: runners' settings, and the scripts that the gate calls, however deep."""

import posixpath
import re
from collections.abc import Iterator, Sequence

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
_RUNNERS = r"sh|bash|zsh|source|\.|exec|env|run|cat|-?include|python[\d.]*|node|tsx|ts-node|\$\(\w+\)"
_OPTIONS = r"-m|-p|-c|-f|-r|--config|--config-file|--require|--import|--env-file|--setupFiles\w*"
_CALLED = (
    re.compile(rf"""(?:^|[;&|(`]|": *"|= *")[ \t@-]*(?:\w+=\S* +)*{_WORD}""", re.MULTILINE),
    re.compile(rf"(?<![\w.-])(?=(?:{_RUNNERS}) +(?:-[a-zA-Z]{{1,4}} +)*{_WORD})"),
    re.compile(rf"(?<![\w-])(?:(?:{_OPTIONS})[ =]|@){_WORD}"),
)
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
    """Return the files that the commands run or load. A file that is only an argument, as for a linter, is not one."""
    found = {path for line in commands for path in _named_in(line, "", tree)}
    pending = found | {path for path in tree.sizes if is_steering(path) or posixpath.basename(path) in RUNNER_SETTINGS}
    tests = re.compile(r"\btest\b['\"]?\s*:")
    found |= {path for path in tree.sizes if re.search(r"(^|/)vite\.config\.", path) and tests.search(tree.text(path))}
    pending |= found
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
    folder = posixpath.dirname(source)
    # In a program, only what follows an interpreter's name is a call.
    for index, pattern in enumerate(_CALLED):
        for word in () if index == 0 and source.endswith(_PROGRAMS) else pattern.findall(text):
            for path in _files(word, folder, tree):
                if index or tree.text(path).startswith("#!") or path.endswith(".sh"):
                    yield path
    for value in _LOADED.findall(text):
        for word in re.findall(rf"""(?=["']){_WORD}""", value):
            yield from _files(word, folder, tree)


def _files(word: str, folder: str, tree: Tree) -> Iterator[str]:
    names = [word + ending for ending in _ENDINGS] + [f"{word.replace('.', '/')}.py"]
    paths = (posixpath.normpath(posixpath.join(start, name)) for start in (folder, "") for name in names)
    return (path for path in paths if path in tree.sizes)
