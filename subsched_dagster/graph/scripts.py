"""Parses shell and Python scripts for their steps, imports, opened files and `# inputs:` comments."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

MAX_CHARACTERS = 256 << 10

_QUOTED = r"""\\.|'[^']*+'|"(?:[^"\\]|\\.)*+\""""
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)"
_TOKEN = re.compile(
    rf"""(?:[^\S\n]|\\\n|\#[^\n]*+)*+
    (?:(?P<word>(?!\d++[<>])(?:[^\s;&|()<>'"\\`$]++|{_QUOTED}|`[^`]*+`|\${_PARENTHESES}|\$\{{[^}}]*+\}}|\$(?![({{]))++)
      |\(\([^()\n]*+\)\)
      |\d*+(?P<redirect><<<|<<-?|>>|[<>]&|>\||<>|[<>])
      |(?P<end>[;&|()\n]|\Z))""",
    re.VERBOSE | re.DOTALL,
)
_QUOTING = re.compile(_QUOTED, re.DOTALL)
_ANNOTATION = re.compile(
    r"^[ \t]*+(?:#|//|--|/?\*)++[ \t]*+(@)?(inputs?|reads?|outputs?|writes?)(?(1)[: \t]|:)(.*)", re.I | re.M
)
_OPENERS = ("io", "codecs", "gzip", "bz2", "lzma")
_METHODS = {"read_text": "r", "read_bytes": "r", "write_text": "w", "write_bytes": "w", "touch": "a"}


@dataclass(slots=True)
class Step:
    """One simple shell command with its redirections and here-document, or a lone parenthesis."""

    words: list[str] = field(default_factory=list)
    redirects: list[tuple[str, str]] = field(default_factory=list)
    document: str = ""
    parenthesis: str = ""


@dataclass(frozen=True)
class Program:
    """The modules that a Python script imports, and the files that it opens."""

    imports: tuple[tuple[int, str, tuple[str, ...]], ...] = ()
    """For each import: the number of leading dots, the module, and the names taken from it."""
    opens: tuple[tuple[str, str], ...] = ()
    """The path and mode of each opened file, in the order of the text."""


def shell_steps(text: str) -> list[Step]:
    """Split a shell script into steps, stopping at what cannot be parsed, such as an unclosed quote."""
    steps, step, redirect, position = list[Step](), Step(), "", 0
    documents: list[tuple[Step, str]] = []
    while len(text) <= MAX_CHARACTERS and (token := _TOKEN.match(text, position)):
        position = token.end()
        if word := token["word"]:
            word = _QUOTING.sub(_unquoted, word)
            if redirect in ("<<", "<<-"):
                documents.append((step, word))
            elif not redirect:
                step.words.append(word)
            elif "[[" not in step.words[:2]:  # inside [[ ]], `>` is a comparison
                step.redirects.append((redirect, word))
            redirect = ""
        elif (end := token["end"]) is None:
            redirect = token["redirect"]
        else:
            if step.words or step.redirects:
                steps.append(step)
            if not end:
                break
            if end in "()":
                steps.append(Step(parenthesis=end))
            while end == "\n" and documents:
                owner, mark = documents.pop(0)
                last = re.compile(rf"^\t*+{re.escape(mark)}$|\Z", re.M).search(text, position)
                assert last
                owner.document, position = text[position : last.start()], last.end()
            step, redirect = Step(), ""
    return steps


def _unquoted(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] == "\\":
        return text[1].strip("\n")
    return text[1:-1] if text[0] == "'" else re.sub(r'\\([\\"])|\\\n', r"\1", text[1:-1])


@lru_cache(maxsize=1024)
def annotations(text: str) -> tuple[tuple[tuple[str, ...], str], ...]:
    """Return the words of each comment such as `# inputs: a b`, with `r` for inputs or `w` for outputs."""
    return tuple(
        (tuple(rest.partition(" #")[0].removesuffix("*/").replace(",", " ").split()), "r" if kind[0] in "iIrR" else "w")
        for _, kind, rest in _ANNOTATION.findall(text[:MAX_CHARACTERS])
    )


@lru_cache(maxsize=1024)
def python_program(text: str, *, imported: bool) -> Program:
    """Return what a Python script imports and opens. If it is only `imported`, its `__main__` block is skipped."""
    if len(text) > MAX_CHARACTERS:
        return Program()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Program()
    if imported:
        tree.body = [node for node in tree.body if not _is_main_block(node)]
    nodes = list(ast.walk(tree))
    imports: list[tuple[int, str, tuple[str, ...]]] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            imports += [(0, alias.name, ()) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports.append((node.level, node.module or "", tuple(alias.name for alias in node.names)))
    if any(isinstance(node, ast.Attribute) and node.attr == "chdir" for node in nodes):
        return Program(tuple(imports))  # after a chdir, its relative paths cannot be resolved
    # Calls are sorted by where they end, so that an argument is read before the call around it writes.
    calls = sorted((n for n in nodes if isinstance(n, ast.Call)), key=lambda n: (n.end_lineno, n.end_col_offset))
    constants = _constants(nodes)
    return Program(tuple(imports), tuple(opened for call in calls for opened in _opened(call, constants)))


def _is_main_block(node: ast.stmt) -> bool:
    match node:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()])):
            return True
    return False


def _constants(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """Return the names that are assigned only once, each with its value."""
    bound = Counter(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    bound.update(node.arg for node in nodes if isinstance(node, ast.arg))
    values = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) if bound[name] == 1:
                values[name] = value
    return values


def _opened(call: ast.Call, constants: Mapping[str, ast.expr]) -> Iterator[tuple[str, str]]:
    """Yield the path and mode of the file that a call opens, if both are constant."""
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    arguments: list[ast.expr]
    match call.func:
        case ast.Name("open"):
            arguments = call.args
        case ast.Attribute(ast.Name(module), "open") if module in _OPENERS:
            arguments = call.args
        case ast.Attribute(owner, "open"):
            arguments = [owner, *call.args]
        case ast.Attribute(owner, method) if method in _METHODS:
            arguments = [owner, ast.Constant(_METHODS[method])]
        case _:
            return
    path = _literal(arguments[0] if arguments else named.get("file"), constants)
    mode = _literal(arguments[1] if arguments[1:] else named.get("mode", ast.Constant("r")), constants)
    if path and mode:
        if "r" in mode:
            yield path, "r"
        if "w" in mode or "x" in mode:
            yield path, "w"
        elif "a" in mode or "+" in mode:
            yield path, "a"


def _literal(node: ast.expr | None, constants: Mapping[str, ast.expr]) -> str | None:
    """Return the text of a constant expression, such as `Path("a") / "b"`, or None if it is not constant."""
    parts, pending = list[str](), [node]
    for _ in range(32):  # bounded, because a name may be defined in terms of itself
        match pending.pop():
            case ast.Constant(str(text)):
                parts = [text] if text.startswith("/") else [*parts, text]
            case ast.Name(name) if name in constants:
                pending.append(constants[name])
            case ast.BinOp(left, ast.Div(), right):
                pending += [right, left]
            case ast.Call(
                ast.Name("Path") | ast.Attribute(_, "Path") | ast.Attribute(ast.Attribute(_, "path"), "join"), arguments
            ):
                pending += reversed(arguments)
            case _:
                return None
        if not pending:
            return "/".join(parts)
    return None
