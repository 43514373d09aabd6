"""Turns a unified diff into files and numbered, highlighted lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from unidiff.patch import PatchedFile, PatchSet

_MAX_HIGHLIGHTED_LINE = 300
"""Some lexers take very long over a long line."""
_KINDS = {"+": "added", "-": "removed", " ": "same"}


@dataclass(frozen=True)
class Row:
    kind: str
    """`added`, `removed`, `same`, or `note` for a hunk's heading or a remark of git's."""
    html: Markup
    number: int | None = None


@dataclass(frozen=True)
class ShownFile:
    path: str
    added: int
    removed: int
    notes: list[str]
    """What its lines do not show: that it is new, deleted, binary, or has another mode."""
    rows: list[Row]


@lru_cache(maxsize=64)
def files_of(patch: str) -> list[ShownFile]:
    return [ShownFile(file.path, file.added, file.removed, _notes(file), list(_rows(file))) for file in PatchSet(patch)]


def _notes(file: PatchedFile) -> list[str]:
    header = (line.strip() for line in file.patch_info or ())
    notes = [line.replace(" mode 100644", "") if " file " in line else line for line in header if " mode " in line[:18]]
    return [*notes, *(["binary, so not shown"] if file.is_binary_file else [])]


def _rows(file: PatchedFile) -> Iterator[Row]:
    lexer = _lexer(file.path.rpartition("/")[2])
    for place, hunk in enumerate(file):
        if place or hunk.section_header:
            yield Row("note", escape(hunk.section_header or "…"))
        texts = [line.value.removesuffix("\n") for line in hunk]
        for line, html in zip(hunk, _highlighted(texts, lexer), strict=True):
            yield Row(_KINDS.get(line.line_type, "note"), html, line.target_line_no or line.source_line_no)


@lru_cache(maxsize=512)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found(stripnl=False) if found else None


def _highlighted(lines: Sequence[str], lexer: Lexer | None) -> list[Markup]:
    if lexer and all(len(line) <= _MAX_HIGHLIGHTED_LINE for line in lines):
        html = highlight("\n".join(lines) + "\n", lexer, HtmlFormatter(nowrap=True, classprefix="t-")).split("\n")[:-1]
        if len(html) == len(lines):  # a few lexers drop or add lines
            return list(map(Markup, html))
    return list(map(escape, lines))
