"""Follows a command into the Makefile, shell script or package script that it calls."""

import fnmatch
import posixpath
import re
from dataclasses import replace

from subsched_dagster.operations.onboarding.reading import shell
from subsched_dagster.operations.onboarding.reading.facts import Line
from subsched_dagster.operations.onboarding.reading.files import Files, join, table, variables

UV_OPTION = (
    r"(?:--(?:group|only-group|extra|with|with-requirements|python|package|project|directory|from)|-p)[ =]\S+|-\S+"
)
_WRAPPER = re.compile(
    rf"(?:(?:then|do|else|sudo(?: -\w+)*|time|exec|timeout \S+|(?:poetry|pdm|pipenv|pipx) run|npx(?: -\S+)*|bunx|pnpx"
    rf"|(?:npm|pnpm|yarn) exec(?: --)?|(?:uv run|uvx|uv tool run)(?: (?:{UV_OPTION}))*"
    r"|python[\d.]*(?: -[a-zA-Z]+| -[WX] ?\S+)*? -[a-zA-Z]?m|\w+=\S*) +"
    r"|\"?\$\{?PREFIX\}?|[^\s\"]*venv/bin/|\S*node_modules/\.bin/)*"
)
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
FOLDER_OPTIONS = ("--prefix", "--cwd", "-C", "--dir")
_MAX_LINES = 300


def bare(text: str) -> str:
    """Return a command without what only starts it, such as `uv run` or `python -m`."""
    text = _WRAPPER.sub("", re.sub(r'^"([^\s"]+)"', r"\1", text), count=1)
    return re.sub(r"^\$\{?(PIP|PYTHON)\b\}?", lambda name: name[1].lower(), text)


def package_scripts(files: Files, directory: str) -> dict[str, str]:
    return variables(table(files.manifest(directory, "package.json"), "scripts"))


def script_name(text: str) -> str:
    """Return the word in a package manager's command that may name a script."""
    argv = shell.split(bare(text))
    if not argv or argv[0] not in _MANAGERS:
        return ""
    values = shell.option(argv, *FOLDER_OPTIONS, "--filter", "-F", "--workspace", "workspace")
    skipped = ("run", "run-script", "workspace", "workspaces", "foreach", *values)
    return next((word for word in argv[1:] if not word.startswith("-") and word not in skipped), "")


def called(files: Files, line: Line) -> list[Line]:
    """Return the commands in what this one calls."""
    argv = shell.split(bare(line.text)) or [""]
    if argv[0] == "make":
        return _recipes(files, line, argv)
    if argv[0] in (*_MANAGERS, "run-s", "run-p", "npm-run-all"):
        directory = join(line.directory, *shell.option(argv, *FOLDER_OPTIONS)[:1])
        scripts, name = package_scripts(files, directory), script_name(line.text)
        globs = [f"pre{name}", name] if name else argv[1:]
        chosen = [text for glob in globs for key, text in scripts.items() if fnmatch.fnmatchcase(key, glob)]
        return shell.lines("\n".join(chosen), replace(line, directory=directory))
    if argv[0] in ("bash", "sh") and "-c" in argv[:-1]:
        return shell.lines(argv[argv.index("-c") + 1], line)
    path = next((word for word in argv if word not in ("bash", "sh") and not word.startswith("-")), "")
    text = files.text(line.directory, path) if "/" in path or path.endswith(".sh") else ""
    is_shell = argv[0] in ("bash", "sh") or path.endswith(".sh") or re.match(r"#!.*sh\b", text)
    return shell.lines(text, line) if text and is_shell else []


def reach(files: Files, line: Line) -> list[str]:
    """Return every simple command that this one may come to run, itself first."""
    found: dict[str, None] = {}
    waiting = [line]
    while waiting and len(found) < _MAX_LINES:
        current = waiting.pop(0)
        pieces = shell.pieces(shell.expand(current.text, current.env))
        for text in (part.strip() for piece in pieces for part in re.split(r" \|\|? ", piece)):
            if text not in found:
                found[text] = None
                waiting += called(files, replace(current, text=text))
    return list(found)


def _recipes(files: Files, line: Line, argv: list[str]) -> list[Line]:
    folders = shell.option(argv, "-C")
    path = files.first(join(line.directory, *folders[:1]), "GNUmakefile", "makefile", "Makefile") or ""
    text = re.sub(r"\s*\\\n\s*", " ", files.text(path))
    known = dict(re.findall(r"^(\w+)[ \t]*[:?]?=[ \t]*(.*)$", text, re.MULTILINE)) | variables(argv) | {"MAKE": "make"}
    for _ in range(3):
        text = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda use: known.get(use[1], "")[:500], text)
    rules = re.findall(r"^(\w[\w ./-]*):(?!=)([^#\n]*).*\n((?:\t.*\n|\n)*)", text + "\n", re.MULTILINE)
    targets = [word for word in argv[1:] if re.fullmatch(r"[a-zA-Z][\w./-]*", word) and word not in folders]
    start, found = replace(line, directory=posixpath.dirname(path)), list[Line]()
    for target in targets or [names.split()[0] for names, _, _ in rules[:1]]:
        for names, needs, recipe in rules:
            if target in names.split():
                found += [replace(start, text=f"make {each}") for each in needs.split() if each != "|"]
                for step in recipe.replace("$$", "$").splitlines():
                    found += shell.lines(step.lstrip("\t@+-"), start)
    return found
