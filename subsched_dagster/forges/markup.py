"""Reads people's Markdown as the forge shows it: what a reader sees, whose words those are, and its images."""

import html
import re
import unicodedata

from markdown_it import MarkdownIt

_HIDDEN = (
    r"<!--.*?(?:-->|\Z)|<\?.*?\?>|<!\[CDATA\[.*?\]\]>"
    r"|(?<=!\[)[^\]\n]{1,2000}(?=\][(\[])"  # an image's alternative text
    r"""|(?P<link>\]\([^\s)]{0,2000})\s+(?:"[^"\n]{0,2000}"|'[^'\n]{0,2000}')(?=\s*\))"""  # a link's title
)
_TAG = r"<(?P<tag>/?[A-Za-z][\w-]{0,30})\s[^<>]{0,5000}>"
_IN_HTML = re.compile(f"{_HIDDEN}|{_TAG}", re.DOTALL)
_IN_TEXT = re.compile(rf"(?P<code>(?<![`\\])(`{{1,20}})(?!`).{{1,2000}}?(?<!`)\2(?!`))|{_HIDDEN}|{_TAG}", re.DOTALL)
_JOINERS = "\u200c\u200d"  # part of ordinary words and emoji


def visible(markdown: str) -> str:
    """Return text without its comments, attributes and invisible characters, which could hide orders to an agent."""
    text = "".join(c for c in markdown if unicodedata.category(c) != "Cf" or c in _JOINERS)
    lines, found = re.split(r"\r\n|\r|\n", text), {"references": {}, "duplicate_refs": []}  # type: ignore[var-annotated]
    tokens = MarkdownIt().parse("\n".join(lines), found)
    edits: dict[int, tuple[int, str]] = {}
    for token in tokens:
        if token.map and token.type in ("html_block", "inline"):
            start, end = token.map
            pattern = _IN_HTML if token.type == "html_block" else _IN_TEXT
            edits[start] = end, pattern.sub(_kept, "\n".join(lines[start:end]))
    # A link definition is never shown, and `[//]: # (text)` is a common way to hide text in one.
    for definition in [*found["references"].values(), *found["duplicate_refs"]]:  # type: ignore[attr-defined]
        start, end = definition["map"]
        edits[start] = end, f"<{definition['href']}>" if definition["href"].startswith("http") else ""
    for start in sorted(edits, reverse=True):
        lines[start : edits[start][0]] = [edits[start][1]]
    return "\n".join(lines).strip()


def _kept(match: re.Match[str]) -> str:
    """Return the part of a match that a reader sees: code, an address, or a bare tag."""
    if match["tag"]:
        address = re.search(r"""\b(?:src|href)=["'](?:https?://|/|attachments/)[^"'\s]+["']""", match[0])
        return f"<{match['tag']} {address[0]}>" if address else f"<{match['tag']}>"
    return match.groupdict().get("code") or match["link"] or ""


def spoken(markdown: str) -> list[str]:
    """Return the lines that are the author's own words, and so neither a quotation nor a code block."""
    lines = markdown.split("\n")
    tokens = MarkdownIt().parse(markdown)
    code = {number for token in tokens if token.type in ("fence", "code_block") for number in range(*token.map or (0,))}
    return [line for number, line in enumerate(lines) if number not in code and not line.lstrip().startswith(">")]


def picture_links(markdown: str) -> list[str]:
    """Return the address of each image that the text shows."""
    links = []
    for block in MarkdownIt().parse(markdown):
        for token in (block, *(block.children or ())):
            if token.type == "image":
                links.append(str(token.attrs["src"]))
            elif token.type.startswith("html_"):
                links += map(html.unescape, re.findall(r"""<img\s[^<>]*?src=["']([^"']+)""", token.content, re.I))
            elif token.type == "text":  # such as a link definition's, which `visible` has left as a bare address
                links += re.findall(r"https?://\S+/user-attachments/assets/[\w-]+", token.content)
    return list(dict.fromkeys(links))
