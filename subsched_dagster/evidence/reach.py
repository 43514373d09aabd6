"""Tells whether the edit of one file of tests could change what the tests of another file see."""

import ast
import re
from collections.abc import Iterator

_REACHING = re.compile(
    r"(?<!monkeypatch\.)[sd]e[tl]attr|\.start\b|__enter__|enter_?[cC]ontext|pytest_plugins|__dict__|__file__|scope\s*="
    r"|\bsys\.(?:modules|path)|\b(?:exec|eval|vars|globals|reload|putenv|MonkeyPatch)\b|environ\.|\.update\("
    r"|writeFile|copyFile|func (?:init|TestMain)\("
)
_ASSIGNMENT = re.compile(r"(?:^|[;{])\s*(?!this\.)[\w.]+(?:\[.{0,200}\])? *=[^=>]", re.MULTILINE)
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def reaches_out(path: str, old: str, new: str) -> bool:
    """Say whether the new version patches, or runs, anything that the old one did not. In doubt, it does."""
    added = "\n".join(set(new.splitlines()) - set(old.splitlines()))
    if _REACHING.search(added):
        return True
    if not path.endswith(".py"):
        return bool(_ASSIGNMENT.search(added))
    try:
        return bool(set(_effects(ast.parse(new))) - set(_effects(ast.parse(old))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True


def _effects(module: ast.Module) -> Iterator[str]:
    """Yield each statement that writes into another object, or that calls something when the file is imported."""
    for node in ast.walk(module):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            if ast.unparse(node.value) != "self":
                yield ast.dump(node)
        elif isinstance(node, ast.Module | ast.ClassDef):
            for statement in (each for each in node.body if not isinstance(each, _DEFINITIONS)):
                calls = (ast.unparse(each.func) for each in ast.walk(statement) if isinstance(each, ast.Call))
                if not all(name.startswith("pytest.") for name in calls):
                    yield ast.dump(statement)
