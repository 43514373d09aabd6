"""Finds the repository's pull request template, and puts an agent's summary in its form."""

import re

from markdown_it import MarkdownIt

from subsched_dagster.forges.comments import MAX_QUOTE
from subsched_dagster.forges.markup import visible
from subsched_dagster.text import head, inert
from subsched_dagster.workspace.repository import Repository
from subsched_dagster.workspace.tree import Tree

_FOLDERS = (".gitea/", ".forgejo/", ".github/", "", "docs/")
_NAME = r"pull_request_template(\.md|\.txt|/[^/]+\.md)?"
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_DESCRIBES = re.compile(r"summary|descri|what(?! (type|kind|issue))|overview|purpose|^(proposed )?changes?$")


def template_in(repository: Repository, commit: str) -> str:
    """Return a commit's template, or an empty text. Of a folder of several, only one named `default` is taken."""
    tree = Tree(repository.git, commit)
    named = [path for path in tree.sizes if "pull_request_template" in path.lower() and tree.entry(path)[:3] == "100"]
    for folder in _FOLDERS:
        paths = sorted(path for path in named if re.fullmatch(re.escape(folder) + _NAME, path.lower()))
        plain = [path for path in paths if re.search(r"(template|/default)(\.\w+)?$", path.lower())]
        if chosen := plain or (paths if len(paths) == 1 else []):
            text = tree.text(chosen[0]).encode(errors="surrogateescape").decode("utf-8-sig", errors="replace")
            return head(_FRONT_MATTER.sub("", text.replace("\r\n", "\n")).strip(), MAX_QUOTE)
    return ""


def in_template(summary: str, template: str) -> str:
    """Return a rendered summary in the template's form. A section that it does not fill stays as it is."""
    sections = _sections(re.sub(r"\n{3,}", "\n\n", inert(visible(template))))
    filled = {title for title, _ in _sections(summary)} - {""}
    if not filled.isdisjoint(title for title, _ in sections):
        return "\n\n".join([summary, *(text for title, text in sections if title and title not in filled)])
    texts = [text for _, text in sections]
    place = next((place for place, (title, _) in enumerate(sections) if _DESCRIBES.search(title)), None)
    if place is None:
        has_followed = not filled and any(line in summary for text in texts for line in text.split("\n") if line[9:])
        return summary if has_followed else "\n\n".join([summary, *texts])
    heading = re.match(r".*(\n[=-]+$)?", texts[place], re.MULTILINE)
    assert heading
    texts[place] = f"{heading[0]}\n\n{summary}\n\n{texts[place][heading.end() :].strip()}".rstrip()
    return "\n\n".join(texts)


def _sections(markdown: str) -> list[tuple[str, str]]:
    """Return each heading's words with its whole section. What comes before the first has no words."""
    tokens, lines = MarkdownIt().parse(markdown), markdown.split("\n")
    starts = {0: ""} | {
        token.map[0]: " ".join(re.findall(r"\w+", tokens[place + 1].content.casefold()))
        for place, token in enumerate(tokens)
        if token.type == "heading_open" and token.map and not token.level
    }
    ends = [*list(starts)[1:], len(lines)]
    found = [(starts[start], "\n".join(lines[start:end]).strip()) for start, end in zip(starts, ends, strict=True)]
    return [(title, text) for title, text in found if text]
