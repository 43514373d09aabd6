"""Finds the files that an issue's text says its task reads and writes."""

import re
from collections.abc import Sequence
from typing import Literal
from urllib.parse import unquote

from subsched_dagster.graph.issue_outline import Cell, Line, walk

Access = Literal["reads", "writes", ""]

MAY_NAME_FILES = re.compile(
    r"(?:files|file\(s|\breads|inputs|\bwrites|outputs)\b(?:[^\n:.]{0,40}:|[^\n.]{0,40}$)|files\W*\|", re.MULTILINE
)

_CHANGE = (
    r"(?:change|modify|modified|touch|edit|update|create|add|write|delete|remove|rename|affect|involve)(?:e?d|e?s)?"
)
_SECTION = re.compile(
    r"(?P<reads>reads|inputs|(?:input|reference|read[- ]only) files|"
    r"files \(?(?:(?:to )?read(?:[- ]only)?|(?:for |to )?reference)\)?)|"
    rf"writes|outputs|(?:(?:{_CHANGE}|new|relevant|key|target|output|expected) )?file(?:s|\(s\))"
    rf"(?: (?:and|&) (?:folders|directories))?(?: (?:likely )?(?:to )?(?:be )?{_CHANGE}(?:(?: or | and | ?/ ?)\w+)?)?"
)
_PART = re.compile(
    rf"(?P<reads>read(?:[- ]only)?|input|(?:for )?references?|context|(?:do not|don't) {_CHANGE})|"
    rf"(?:to )?{_CHANGE}|new|output"
)
_OTHER_SECTION = re.compile(
    r"\W*(?:notes?|steps|acceptance|related|out of scope|tests to run|testing|verif\w+|how to|examples?|background)\b"
)
_READ_REMARK = re.compile(
    r"(?:^|[-\u2013\u2014(\[:,;#|])\s?(?:(?:read[- ]?only|for (?:reference|context))\b|(?:reads?|reference|input|"
    rf"unchanged|no changes?|(?:do not|don't) {_CHANGE})(?: only)?\s?(?:$|[)\].;|]|, (?!write)))",
    re.IGNORECASE,
)
_READ_LEAD = re.compile(r"\W*(?:read|see|reference|for reference|do not|don't)\b", re.IGNORECASE)
_WORD = re.compile(r"`(?P<marked>[^`]*)`|(?P<remark>\([^()]*\))|(?:[^\s,;`(){]|\{[^\s{}]*\})+")
_POSITION = re.compile(r"(?::L?\d+(?:[-:]L?\d+)?|#L\d+(?:-L?\d+)?|::\w+(?:::\w+)?)$")
_PATH = re.compile(r"[\w.*?@\[{][\w.*?@+\[\]{}(),/-]*")
_EXTENSION = re.compile(r"\.(?:[A-Za-z][A-Za-z0-9_-]*|\*|\{[\w,]+\})$")
_PLAIN_NAME = re.compile(r"(?:Make|Docker|Container|Gem|Rake|Proc|Just|Jenkins)file|LICEN[CS]E|README|CODEOWNERS")
_NOT_A_PATH = re.compile(r"e\.g|i\.e|n/a|and/or|(?:node|next|vue)\.js|www\..*|[^/]*@.*\.com|[*?.]+", re.IGNORECASE)
_JOINERS = {"and", "&", "+", "-", "*", "->", "\u2192"}
_LONGEST_PATH = 500


def read_files(lines: Sequence[Line]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the paths that the issue lists as read, and those that it lists as written."""
    found: dict[Access, dict[str, None]] = {"reads": {}, "writes": {}}

    def read(line: Line, access: Access) -> Access | None:
        text = " | ".join(_render(cell) for cell in line.cells)
        head, *rest = re.split(r"[:|]", text, maxsplit=1)
        label = _label(head, access) if access or line.kind != "code" else ""
        if label:
            text, access = "".join(rest), label
        elif line.header and _label(_render(line.header[0]), "") and not access:
            access = _label(_render(line.header[0]), "")
        if not access:
            return None
        paths = _paths(text)
        for path, only_read in paths:
            found["reads" if only_read else access][path] = None
        if line.kind in ("row", "code") or paths:
            return None
        if label:
            return label
        # "Notes:" starts something else, while "Backend:" only groups the files.
        return "" if _OTHER_SECTION.match(head.lower()) else None

    outside: Access = ""
    walk(lines, read, outside)
    return tuple(found["reads"]), tuple(found["writes"])


def _render(cell: Cell) -> str:
    """Return a cell as plain text, with code and links in backticks."""
    parts = []
    opened: list[int] = []
    cell = [span for span in cell if span.text or span.kind != "text"]
    for index, span in enumerate(cell):
        if span.kind == "emphasis":
            parts.append(span.text)
            if not opened or parts[opened[-1]] != span.text:
                opened.append(index)
                continue
            start = opened.pop()
            before = cell[start - 1].text[-1:] if start else ""
            after = cell[index + 1].text[:2] if index + 1 < len(cell) else ""
            # Emphasis marks that touch a path, as in pkg/__init__.py or a/*.py, b/*.py, are part of that path.
            if before != "/" and not re.match(r"/|\.\w", after):
                parts[start] = parts[index] = ""
        elif span.kind == "link":
            target = unquote(span.href).partition("#")[0]
            # A link's text is the path when the target is a page that shows it.
            parts.append(f"`{span.text if ':' in target or not _path(target, True) else target}`")
        else:
            parts.append(f"`{span.text}`" if span.kind == "code" else span.text)
    return " ".join("".join(parts).split())


def _label(text: str, within: Access) -> Access:
    """Return the access that a label such as "Files to change" announces, or "" if the text is no such label."""
    name = re.sub(r"^[^a-z`.]+|[^a-z)`/]+$", "", text[:80].lower())
    found = _SECTION.fullmatch(name) or (_PART.fullmatch(name) if within else None)
    if not found:
        return ""
    return "reads" if found["reads"] else "writes"


def _paths(text: str) -> list[tuple[str, bool]]:
    """Return each path on a line, with whether it is marked as only read."""
    found: list[tuple[str, bool]] = []
    in_prose = False
    only_read = bool(_READ_LEAD.match(text))
    for word in _WORD.finditer(text):
        marked = word["marked"] is not None
        path = _path(word["marked"] if marked else word[0].rstrip(".:"), marked or len(word[0]) == len(text))
        if word["remark"]:
            if found and _READ_REMARK.search(word[0]):
                found[-1] = (found[-1][0], True)
        elif path and (not in_prose or _stands_out(path, marked)):
            found.append((path, only_read))
        elif word[0] in _JOINERS or (marked and not word[0].endswith(")`") and "/" in word[0]):
            continue
        elif found and not in_prose:
            # The rest describes the paths that the line began with.
            remark = _READ_REMARK.search(text[word.start() :].removeprefix("| "))
            return [(path, read or bool(remark)) for path, read in found]
        elif found or not _PART.fullmatch(word[0].lower()):
            in_prose = True
    return found


def _stands_out(path: str, marked: bool) -> bool:
    """Return whether a word in a sentence is surely a path, unlike "client/server" or `os.environ`."""
    if "/" in path:
        return marked or path.endswith("/") or bool(_EXTENSION.search(path))
    return marked and len(path.rpartition(".")[2]) <= 4


def _path(word: str, alone: bool) -> str | None:
    """Return the path that a word names, without a line number, or None. A word that stands `alone` may have spaces."""
    if len(word) > _LONGEST_PATH:
        return None
    path = _POSITION.sub("", word.strip()).removeprefix("./")
    spaced = alone and "/" in path.partition(" ")[0] and _EXTENSION.search(path) and path.count(".") == 1
    if not _PATH.fullmatch(path.replace(" ", "_") if spaced else path) or _NOT_A_PATH.fullmatch(path):
        return None
    if ".." in path.split("/") or "//" in path:
        return None
    return path if "/" in path or _EXTENSION.search(path) or _PLAIN_NAME.fullmatch(path) else None
