"""Resolves the `@path` imports of a `CLAUDE.md` within the base commit."""

import posixpath
import re

from subsched_dagster.agents.instructions.briefing import Briefing

MAX_DEPTH = 5
_MENTION = re.compile(r"(?<!\S)@((?:\\ |[^\s\\])+)")
# A path that climbs, or starts in a folder with the workspace or a login. `@/components` is only an alias in code.
_WAY_OUT = re.compile(r"@(?:~|/[./]*(?:workspace|home|proc|dev|cache|tmp|run|var)\b)|\.\./")
_FROM_AN_AT = re.compile(r"@(?:\\ |\S)+")


def with_imports(briefing: Briefing, path: str, text: str, seen: set[str]) -> str:
    """Return a file's text and that of all it imports, each under its path. Files in `seen` are not repeated."""
    parts, pending = [], [(path, text, 0)]
    seen.add(briefing.source.file(path) or path)
    while pending:
        path, text, depth = pending.pop()
        parts.append(f"Contents of {path} in the base commit:\n\n{text.strip()}\n")
        imported = []
        for mention in _mentions(text) if depth < MAX_DEPTH else ():
            real = mentioned_file(briefing, posixpath.dirname(briefing.source.file(path) or path), mention)
            if real and real not in seen:
                seen.add(real)
                if (content := briefing.read(real)) and "\0" not in content:
                    imported.append((real, content, depth + 1))
            elif not real and mention.startswith(("~", "/", "../")):
                briefing.leave_out(f"@{mention} in {path}", "an import must be in the repository")
        pending += reversed(imported)
    return "\n".join(parts)


def mentioned_file(briefing: Briefing, folder: str, mention: str) -> str | None:
    """Return the file that the word after an `@` names, which may have a fragment or end a sentence."""
    name = mention.replace("\\ ", " ").partition("#")[0]
    spellings = (name, name.rstrip(".,;:!?)"))
    return next(filter(None, (briefing.source.file(posixpath.join(folder, each)) for each in spellings)), None)


def disarmed(text: str) -> str:
    """Drop the `@` wherever the CLI could take it for an import from the workspace or from the sandbox's own files."""
    return _FROM_AN_AT.sub(lambda word: word[0].replace("@", "") if _WAY_OUT.search(word[0]) else word[0], text)


def _mentions(text: str) -> list[str]:
    """Return the words that follow an `@`, outside of code and comments."""
    if "@" not in text:
        return []
    from markdown_it import MarkdownIt  # slow to import, and few commands need it

    inlines = (child for block in MarkdownIt().parse(text) for child in block.children or ())
    return [mention for inline in inlines if inline.type == "text" for mention in _MENTION.findall(inline.content)]
