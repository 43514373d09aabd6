"""Finds the issues that a line mentions, works out their repositories, and replaces them with numbered marks."""

import re
from typing import NamedTuple

from subsched_dagster.graph.issue_outline import Cell, Span

MAY_MENTION = re.compile(r"(?:#|gh-|/issues/|/pulls?/)[1-9]")

_NUMBER = r"[1-9][0-9]{0,9}(?!\w|\.\d)"
_REPO = r"[\w.-]{1,100}/[\w.-]{1,100}"
# A dash between spaces may also begin a remark: "#1 - #3 has the details".
_UP_TO = (
    r"(?:(?:[\u2013-]|\.\.\.?|\u2026)(?:#|gh-)?|\u2014#| (?:\.\.\.?|to|through|thru) (?:#|gh-)|"
    r" [\u2013\u2014-] #(?=\d+(?! \w)(?!\d)|\d+ (?:and|are|must|should|first|to|in|land)\b))"
)
_MENTION = re.compile(
    rf"https?://(?:www\.)?(?P<host>[^/\s]{{1,255}}(?:/[\w.-]{{1,100}}){{0,3}}?)/(?P<site>{_REPO})"
    rf"/(?:issues|pulls?)/(?P<page>{_NUMBER})"
    rf"(?:[/?#][\w/?#=&-]*)?|https?://\S+|(?<![\w/.#-])(?:(?P<repo>{_REPO})#|#|gh-)(?P<number>{_NUMBER})"
    rf"(?:{_UP_TO}(?P<last>{_NUMBER}))?"
    rf"(?P<more>(?:/#?{_NUMBER}){{0,20}})",
    re.IGNORECASE,
)
_DECORATION = re.compile(r":[a-z_]{1,30}:|[^\w\s<>`#.,;:!?()\[\]&+/|'=\u2013\u2014-]")

# A repository that is named beside its issues: "acme/lib #1", "#1 and #2 in acme/lib".
_SLUG = r"(?<![\w/.-])(?P<slug>[a-z0-9][a-z0-9-]{0,38}/[\w.-]{0,99}\w)(?![\w/-]|\.\w)"
_MARKS = r"(?P<marks><\d+>(?: ?(?:[,&+] ?)?(?:and )?<\d+>){0,20})"
_IN = r"(?:over )?(?:in|of|from|on|at)"
_WORD_BEFORE = r"(?P<weak>\b(?!(?:by|on|and|for|in|needs|requires|blocks|after|once|until|do|merge) )[a-z]{1,20} )?"
_REPO_BEFORE = re.compile(
    rf"(?P<lead>{_WORD_BEFORE}){_SLUG}(?:'s|(?P<aside>:))? (?:(?:issues?|prs?|pull requests?) )?{_MARKS}",
    re.IGNORECASE,
)
_REPO_AFTER = re.compile(
    rf"{_MARKS} (?:(?P<open>\()(?:{_IN} |(?P<aside>)(?={_REPO}))?|(?P<weak>on|at) |{_IN} )"
    rf"(?:the )?(?:repo(?:sitory)? )?{_SLUG}"
    r"(?P<said> repo(?:sitory)?\b)?(?(open)\))",
    re.IGNORECASE,
)
_UNNAMED_REPO = re.compile(
    rf"{_MARKS}(?= (?!\(upstream (?!repo|issue|pr\b))\(?(?:upstream\b|"
    rf"{_IN} (?!(?:this|our|the same|the current|the main|the repo)\b)(?:[\w`'.-]{{1,40}} ){{1,3}}"
    r"repo(?:sitory)?\b))",
    re.IGNORECASE,
)
# What has a slash but is no repository: a path, or a pair of words.
_NOT_A_REPO = re.compile(
    r"(?:src|lib|libs|app|apps|bin|cmd|pkg|packages|crates|internal|docs?|tests?|spec|scripts|examples|config|"
    r"components|modules|services|utils|api|core|server|client|frontend|backend|web|feature|feat|fix|release|origin|"
    r"dev|staging|prod|production|and|ci|ui|read|input|import|issues?|prs?|\w|\d+)/.*|"
    r".*\.(?:py|pyi|ts|tsx|jsx|go|rs|rb|java|kt|c|h|cc|cpp|cs|php|sh|sql|md|rst|txt|json|ya?ml|toml|html|css)",
    re.IGNORECASE,
)


class Mention(NamedTuple):
    """One reference to an issue, or to a range of issues."""

    repo: str | None
    """The repository as it was typed, or None for a bare number."""
    first: int | None
    """The issue's number, or None if it is unclear which issue is meant."""
    last: int | None = None
    """The end of a range."""
    doubtful: bool = False
    """It is taken for a local issue, though the words beside it could name another repository."""


class Mentions:
    """Collects the mentions in one issue's text. A mention's mark is its position in that collection."""

    def __init__(self, repo: str | None, host: str) -> None:
        self._repo = (repo or "").lower()
        self._host = host.lower()
        self._found: list[Mention] = []
        self._spellings: dict[str, str] = {}
        self._linked: set[str] = set()
        self._repo_url = re.compile(rf"https?://{re.escape(host)}/({_REPO})/?(?![\w/.#?-])", re.IGNORECASE)

    def render(self, cell: Cell) -> str:
        """Return a cell as the text that `issue_phrases` matches, and remember its mentions.

        The text is in lower case with single spaces. A mention is a mark such as "<0>", struck text is "<>", and code
        is "`".
        """
        text = "".join(map(self._shown, cell))
        text = re.sub("\0[\0 ]*", "\0 ", text).replace("<", " ").replace(">", " ").replace("\u2019", "'")
        self._linked.update(self._repo_url.findall(text))
        text = self._repo_url.sub(r"\1", " ".join(text.split()))
        text = _MENTION.sub(self._mark, text)
        if "/" in text:
            text = _REPO_AFTER.sub(self._assign_repo, _REPO_BEFORE.sub(self._assign_repo, text))
        text = _UNNAMED_REPO.sub(self._mark_unknown, text).replace("\0", "<>").lower()
        return " ".join(_DECORATION.sub(" ", text).split())

    def refs(self, mark: int, limit: int = 1) -> tuple[list[str], bool]:
        """Return the issues that a mark names, and whether that list is complete and certain.

        An issue is "7" in this repository and "owner/repo#7" in another. A range that runs backwards, or is longer than
        `limit`, gives only its first issue.
        """
        repo, first, last, doubtful = self._found[mark]
        if first is None:
            return [], False
        whole = last is None or 0 <= last - first < limit
        elsewhere = f"{self._spellings.setdefault(repo.lower(), repo)}#" if repo and repo.lower() != self._repo else ""
        numbers = range(first, (last if last and whole else first) + 1)
        return [f"{elsewhere}{number}" for number in numbers], whole and not doubtful

    def _shown(self, span: Span) -> str:
        if span.kind == "link" and MAY_MENTION.search(span.href + span.text.lower()):
            return f" {span.href} "  # the target decides, whatever the text claims
        if span.kind == "code" and re.fullmatch(_REPO, span.text) and self._is_repo(span.text):
            return span.text
        return {"code": "`", "struck": "\0", "emphasis": ""}.get(span.kind, span.text)

    def _mark(self, found: re.Match[str]) -> str:
        """Store the mentions in a match, and return their marks."""
        number, repo = found["page"] or found["number"], found["site"] or found["repo"]
        if not number:
            return "\0"
        here = (found["host"] or self._host).lower() == self._host
        # In "#12/13" both are issues, and in "#12/2024" the second is a year.
        more = re.findall(rf"(?:#|/(?=\d{{1,{len(number) + 1}}}\b))(\d+)", found["more"] or "")
        start = len(self._found)
        self._found.append(Mention(repo, int(number) if here else None, int(found["last"]) if found["last"] else None))
        self._found += [Mention(repo, int(each)) for each in more]
        return " ".join(f"<{mark}>" for mark in range(start, len(self._found)))

    def _is_repo(self, slug: str, *, weakly: bool = False) -> bool:
        """Return whether `slug` names a repository, and not a path or a pair of words.

        If the wording suggests one only `weakly`, as in "add tcp/udp #2", the slug must have this repository's owner or
        be linked in the text.
        """
        same_owner = slug.lower().partition("/")[0] == self._repo.partition("/")[0]
        return same_owner or slug in self._linked or not (weakly or _NOT_A_REPO.fullmatch(slug))

    def _assign_repo(self, found: re.Match[str]) -> str:
        """Assign the matched mentions to the repository named beside them, and return the text without that name."""
        slug, said = found["slug"], found.groupdict().get("said")
        if not (said or self._is_repo(slug, weakly=bool(found["weak"]))):
            return found[0]
        # "#1 (auth/login)", "auth/login: #1" and "#1 in Chrome/Firefox" more often name a topic.
        topical = found["aside"] is not None or all(half[0].isupper() for half in slug.split("/"))
        if topical and not (said or self._is_repo(slug, weakly=True)):
            for mark in self._bare(found):
                self._found[mark] = self._found[mark]._replace(doubtful=True)
            return found[0]
        for mark in self._bare(found):
            self._found[mark] = self._found[mark]._replace(repo=slug)
        return (found.groupdict().get("lead") or "") + found["marks"]

    def _mark_unknown(self, found: re.Match[str]) -> str:
        """Mark the matched mentions as unknown, because they are in an unnamed repository: "#1 upstream"."""
        for mark in self._bare(found):
            self._found[mark] = Mention(None, None)
        return found[0]

    def _bare(self, found: re.Match[str]) -> list[int]:
        """Return the matched marks that name no repository yet."""
        return [mark for mark in map(int, re.findall(r"\d+", found["marks"])) if not self._found[mark].repo]
