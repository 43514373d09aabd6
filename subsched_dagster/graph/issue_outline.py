"""Parses an issue's Markdown into lines, and tells which heading or label each line stands under.

Quotes, HTML comments and struck text are left out, because the author does not assert them.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Scope = TypeVar("Scope")

_TAG = re.compile(r"<(/?)(\w+)")
_HIDING_TAGS = {"del", "s", "strike", "code", "pre", "blockquote", "script", "style"}
_ALERT = re.compile(r"^\[!(?:note|tip|important|warning|caution)\]", re.IGNORECASE)
_CHECKBOX = re.compile(r"^\[[ xX]\](?:\s+|$)")


class Span(NamedTuple):
    """A run of text within a line, all of one kind."""

    kind: Literal["text", "code", "link", "struck", "emphasis"]
    text: str = ""
    href: str = ""


Cell = list[Span]


class Line(NamedTuple):
    """One line of an issue, or one row of a table."""

    kind: Literal["heading", "text", "item", "code", "row"]
    place: tuple[int, ...]  # the position of its block in each enclosing list and item
    cells: Sequence[Cell]  # one, except in a table
    header: Sequence[Cell] = ()
    level: int = 0


def walk(lines: Sequence[Line], read: Callable[[Line, Scope], Scope | None], outermost: Scope) -> None:
    """Call `read` with each line and the scope that it stands in.

    If `read` returns a scope, that scope applies to the lines that this line introduces, such as the list under a
    label.
    """
    opened: list[tuple[Line, Scope]] = []
    for line in lines:
        while opened and not _introduces(opened[-1][0], line):
            opened.pop()
        if (scope := read(line, opened[-1][1] if opened else outermost)) is not None:
            opened.append((line, scope))


def _introduces(label: Line, line: Line) -> bool:
    """Return whether `line` still stands under the heading or label `label`."""
    depth = len(label.place) - 1
    if line.place[:depth] != label.place[:depth]:
        return False
    if line.kind == "heading":
        return label.kind == "heading" and line.level > label.level
    return label.kind == "heading" or line.place[depth] <= label.place[depth] + 1


def outline(body: str) -> list[Line]:
    """Return the lines of an issue's Markdown, in order."""
    lines: list[Line] = []
    place = [0]
    tokens = iter(_with_alerts(_parser().parse(body)))
    for token in tokens:
        match token.type:
            case "bullet_list_open" | "ordered_list_open" | "list_item_open" | "alert_open":
                place[-1] += 1
                place.append(int(token.type == "alert_open"))  # an alert's first paragraph is no list item
            case "bullet_list_close" | "ordered_list_close" | "list_item_close" | "blockquote_close":
                place.pop()
            case _ if found := list(_block(token, tokens, (*place[:-1], place[-1] + 1))):
                place[-1] += 1
                lines += found
    return lines


def _with_alerts(tokens: list["Token"]) -> list["Token"]:
    """Mark GitHub's alerts, such as `> [!NOTE]`, so that they are read as the author's words and not as quotes."""
    for opener, inline in zip(tokens, tokens[2:], strict=False):
        if opener.type == "blockquote_open" and inline.children and _ALERT.match(inline.content):
            opener.type = "alert_open"
            inline.children[0].content = _ALERT.sub("", inline.children[0].content)
    return tokens


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to import, and most commands read no issue

    options = {"strikethrough_single_tilde": True}  # as on GitHub
    return MarkdownIt("commonmark", options).enable(["strikethrough", "table"])


def _block(token: "Token", tokens: Iterator["Token"], place: tuple[int, ...]) -> Iterator[Line]:
    """Yield the lines of the block that `token` opens."""
    inside = list(_inside(token, tokens))
    match token.type:
        case "heading_open":
            for cell in _split(inside[0]):
                yield Line("heading", place, [cell], level=int(token.tag[1]))
        case "hr":
            yield Line("heading", place, [[]])
        case "paragraph_open":
            starts_item = len(place) > 1 and place[-1] == 1
            for index, cell in enumerate(_split(inside[0])):
                yield Line("item" if starts_item and not index else "text", place, [cell])
        case "html_block":
            # GitHub shows the text between tags, and nothing after a comment that is never closed.
            unclosed = token.content.find("<!--", token.content.rfind("-->") + 1)
            for cell in _split(_parser().parseInline(token.content[: unclosed if unclosed >= 0 else None])[0]):
                yield Line("text", place, [cell])
        case "fence" | "code_block":
            for text in token.content.splitlines():
                yield Line("code", place, [[Span("text", text)]])
        case "blockquote_open":
            yield Line("code", place, [[]])  # an empty line, which separates a label from what follows
        case "table_open":
            rows: list[list[Cell]] = []
            for part in inside:
                if part.type == "tr_open":
                    rows.append([])
                elif part.type == "inline":
                    rows[-1].append([span for cell in _split(part) for span in (*cell, Span("text", " "))])
            # Long header cells are dropped: they cannot be labels, and every row would read them again.
            header = [
                cell if len(cell) < 9 and sum(len(s.text + s.href) for s in cell) < 80 else [] for cell in rows[0]
            ]
            for index, row in enumerate(rows):
                yield Line("row", place, row, header if index else ())


def _inside(opener: "Token", tokens: Iterator["Token"]) -> Iterator["Token"]:
    """Consume the tokens up to the one that closes `opener`, and yield those in between."""
    if opener.nesting == 1:
        for token in tokens:
            if token.level == opener.level:
                return
            yield token


def _split(inline: "Token") -> list[Cell]:
    """Split a paragraph into its lines, each a list of spans."""
    cells: list[Cell] = [[]]
    hidden = 0
    tokens = iter(inline.children or ())
    for token in tokens:
        tag = _TAG.match(token.content.lower()) if token.type == "html_inline" else None
        if token.tag == "s" or (tag and tag[2] in _HIDING_TAGS):
            hidden = max(0, hidden + ((-1 if tag[1] else 1) if tag else token.nesting))
            cells[-1].append(Span("struck"))
        elif token.type in ("softbreak", "hardbreak") or (tag and tag[2] in ("br", "li", "p", "summary")):
            cells.append([])
        elif hidden:
            continue
        elif token.type == "link_open":
            text = "".join(part.content for part in _inside(token, tokens))
            cells[-1].append(Span("link", text, str(token.attrs["href"])))
        elif token.tag in ("em", "strong"):
            cells[-1].append(Span("emphasis", token.markup))  # in a bare `__init__.py`, it is part of the name
        elif token.type == "code_inline":
            cells[-1].append(Span("code", token.content))
        elif token.type == "text" and (cells[-1] or token.content.strip()):
            cells[-1].append(Span("text", token.content if cells[-1] else _CHECKBOX.sub("", token.content)))
    return [cell for cell in cells if cell]
