"""Turns a call of nox into the commands that its sessions spell out. The file is parsed, never imported."""

import ast
import re
import shlex
from dataclasses import replace

from subsched_dagster.operations.onboarding.reading import shell
from subsched_dagster.operations.onboarding.reading.facts import UNKNOWN, Line
from subsched_dagster.operations.onboarding.reading.files import Files, join


def read_nox(files: Files, line: Line, argv: list[str]) -> list[Line]:
    path = join(line.directory, "noxfile.py")
    try:
        module = ast.parse(files.text(path))
    except (SyntaxError, ValueError, RecursionError):
        return []
    asked = [re.split(r"[-(]", each)[0] for each in shell.option(argv, "-s", "-e", "--session", "--sessions")]
    names = [name for name in asked if UNKNOWN not in name] or ["test", "tests"]
    sessions = [each for each in module.body if isinstance(each, ast.FunctionDef) and each.name in names]
    calls = [each.value for session in sessions for each in session.body if isinstance(each, ast.Expr)]
    source = f"{path}, as {line.source} runs it" if line.source else path
    texts = list(filter(None, map(_command, calls)))
    # A session that runs its commands only under conditions cannot be copied.
    is_spelt_out = any(not text.startswith("pip install") for text in texts)
    return [replace(line, text=text, source=source) for text in texts if is_spelt_out]


def _command(call: ast.expr) -> str:
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
        return ""
    start = {"install": ["pip", "install"], "run": [], "run_install": [], "run_always": []}.get(call.func.attr)
    given = [each for each in call.args if "posargs" not in ast.unparse(each)]
    argv = [str(each.value) if isinstance(each, ast.Constant) else UNKNOWN for each in given]
    return "" if start is None else shlex.join([*start, *argv])
