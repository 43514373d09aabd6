"""Turns the text of issues and agents into HTML in which nothing can act, load or pass for the board's own."""

import re
from collections.abc import Mapping
from itertools import starmap

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from subsched_dagster.text import head, printable

MAX_MARKDOWN = 70_000
_parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")
_TAGS = {"a", "blockquote", "br", "code", "em", "h4", "hr", "li", "ol", "p", "pre", "s", "strong", "ul"}
_TAGS |= {"table", "tbody", "td", "th", "thead", "tr"}
_PLAIN_START = (
    r"(?:the|its?|an?|no|nothing|this|there|too|someone|waits|held|goes|runs|needs|slot|blocked|cancelled|paused"
    r"|all|queued|implemented|passed|delivered|approved|launched|merged|stopped|weakened|planned)(?:[ :,]|$)"
)
_WEB_ADDRESS = re.compile(r"https?://[^\s<>]+", re.IGNORECASE)


def markdown(text: str) -> Markup:
    """Render Markdown. HTML shows as text, an image as a link, and every heading alike, below the page's own."""
    tokens = _parser.parse(head(printable(text), MAX_MARKDOWN))
    for token in tokens:
        token.tag = "h4" if token.type.startswith("heading") else token.tag
    html = _parser.renderer.render(tokens, _parser.options, {})
    attributes = {"a": {"href"}, "ol": {"start"}}
    return Markup(nh3.clean(html, tags=_TAGS, attributes=attributes, attribute_filter=_only_web_links))


def report(text: str, pages: Mapping[str, str]) -> Markup:
    """Render a morning report. It quotes text as code, which here shows as words, with a link to each task's page."""

    def inline(place: int, token: Token) -> Markup:
        if token.type != "code_inline":
            return _with_links(token.content) if token.type == "text" else _tag(token)
        name, _, title = token.content.partition(" ")
        if place == 0 and name in pages:  # a reason, which comes later, may start with a name too
            return Markup('<a href="{}"><span class="key">{}</span> {}</a>').format(pages[name], name, title)
        return Markup('<span class="why">{}</span>').format(_with_code(token.content))

    def block(token: Token) -> Markup:
        return Markup().join(starmap(inline, enumerate(token.children))) if token.children else _tag(token)

    return Markup().join(map(block, _parser.parse(printable(text))))


def sentence(text: str | None) -> Markup:
    """Return one of subsched's reasons with its commands as code, and a capital unless it may start with a name."""
    text = printable(text or "")
    return _with_code(text[0].upper() + text[1:] if re.match(_PLAIN_START, text) else text)


def web_link(url: str | None) -> str | None:
    return url if url and _WEB_ADDRESS.fullmatch(url) else None


def _with_code(text: str) -> Markup:
    parts = re.split(r"`([^`\n]+)`", text)
    return Markup().join(Markup("<code>{}</code>").format(part) if odd % 2 else part for odd, part in enumerate(parts))


def _with_links(text: str) -> Markup:
    link = Markup('<a href="{0}" rel="noreferrer">{0}</a>')
    parts = re.split(f"({_WEB_ADDRESS.pattern})", text)
    return Markup().join(link.format(part) if odd % 2 else escape(part) for odd, part in enumerate(parts))


def _tag(token: Token) -> Markup:
    """Return the tag of a heading, a list or an emphasis, without attributes. A heading moves down a level."""
    name = {"h1": "h2", "h2": "h3"}.get(token.tag, token.tag)
    is_shown = token.nesting and not token.hidden and name in ("h2", "h3", "li", "p", "strong", "ul")
    return Markup(f"<{'/' * (token.nesting < 0)}{name}>" if is_shown else "")


def _only_web_links(_tag: str, name: str, value: str) -> str | None:
    return web_link(value) if name == "href" else value
