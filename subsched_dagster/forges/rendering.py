"""Lets an agent's Markdown show on the forge as Markdown, with nothing in it that acts."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from subsched_dagster.forges.comments import MAX_QUOTE, harmless, quoted_prose
from subsched_dagster.text import inert

_CODE = r"(?P<code>(?<!`)(?P<ticks>`{1,20})(?!`)(?:(?!\n\n).){1,2000}?(?<!`)(?P=ticks)(?!`))"
_ACTIVE = re.compile(
    rf"(?P<kept>\\[^\w\s]|<https?://[^\s<>]+>)|{_CODE}|(?P<comment><!--.*?-->)|<(?=\S)|&(?=#?\w+;)|!(?=\[)|\[(?=\[)",
    re.DOTALL,
)
# An image becomes a link. Gitea shows `[[address]]` as an image too.
_DEFUSED = {"<": "&lt;", "&": "&amp;", "!": "", "[": "[\u200b"}
_MARKUP = re.compile(rf"{_CODE}|[\\*~\[$]|(?<![^\W_])_|_(?![^\W_])", re.DOTALL)
_AT_IN_A_LINK = re.compile(r"(https?://[^\s@]{1,500}/)@")
# In code a name mentions no one, and must survive being copied. The agents' own bots do not read Markdown.
_DISARMED_NAME = re.compile("@\u200b(?!claude|codex|copilot)", re.IGNORECASE)
_END = "End"


def rendered(markdown: str) -> str:
    """Return Markdown that has no mention, closing keyword, HTML or image, and that leaves no block open.

    The result is parsed again, and where it is not as meant, the text is shown as a code block.
    """
    text = _defused(harmless(_AT_IN_A_LINK.sub(r"\1%40", markdown)).strip("\n"))
    tokens = _parse(f"{text}\n\n{_END}")
    if tokens[-1].type == "fence":
        text = f"{text}\n{tokens[-1].markup}"
        tokens = _parse(f"{text}\n\n{_END}")
    is_closed = len(tokens) > 1 and tokens[-2].content == _END and tokens[-1].level == 0
    return text if is_closed and _is_inert(tokens) and len(text) < 1.1 * MAX_QUOTE else quoted_prose(markdown)


def as_text(line: str) -> str:
    """Return plain words so that they show as they are. Only code spans and references to issues keep their effect."""
    return rendered(_MARKUP.sub(lambda found: found["code"] or f"\\{found[0]}", harmless(line)))


def indented(markdown: str) -> str:
    """Return rendered Markdown as a quotation, so that its headings are not taken for subsched's own."""
    return "\n".join(f"> {line}".rstrip() for line in rendered(markdown.expandtabs(4)).split("\n"))


def _parse(text: str, *, html: bool = True) -> list[Token]:
    return MarkdownIt("commonmark", {"html": html}).enable("table").parse(text)


def _defused(text: str) -> str:
    """Escape what could act, outside the code blocks."""
    lines, pieces, done = text.split("\n"), [], 0
    blocks = [token.map for token in _parse(text, html=False) if token.type in ("fence", "code_block") and token.map]
    for start, end in [*blocks, [len(lines), len(lines)]]:
        pieces += [_ACTIVE.sub(_defuse, "\n".join(lines[done:start]))] if start > done else []
        pieces, done = [*pieces, *_with_names(lines[start:end])], end
    return "\n".join(pieces).strip("\n")


def _with_names(block: list[str]) -> list[str]:
    """Restore the names between a code block's fences. What follows a fence that is never closed is hardly code."""
    if len(block) < 2 or not re.fullmatch(r"[\s>]*(`{3,}|~{3,})\s*", block[-1]):
        return block
    return [block[0], *(_DISARMED_NAME.sub("@", line) for line in block[1:])]


def _defuse(found: re.Match[str]) -> str:
    if found["code"]:
        return _DISARMED_NAME.sub("@", found["code"])
    return "" if found["comment"] else found["kept"] or _DEFUSED[found[0]]


def _is_inert(tokens: Sequence[Token]) -> bool:
    children = [child for token in tokens for child in token.children or ()]
    if any(token.type in ("html_block", "html_inline", "image") for token in (*tokens, *children)):
        return False
    return all(inert(text) == text for token in tokens for text in _as_read(token.children or ()))


def _as_read(children: Sequence[Token]) -> Iterator[str]:
    """Yield a paragraph as the forge searches it for references: by its words, and by its links' addresses."""
    words = [child.content if child.type == "text" else " " * child.type.endswith("break") for child in children]
    yield "".join(words)
    for place, child in enumerate(children):
        if child.type == "link_open":
            yield "".join(words[max(place - 5, 0) : place]) + str(child.attrs["href"]).partition("@")[0]
