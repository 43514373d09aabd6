"""What an issue's text says about the order of work: the issues on either side of it, and its files."""

import re
from dataclasses import dataclass
from typing import Literal

from subsched_dagster.planning.issue_files import MAY_NAME_FILES, read_files
from subsched_dagster.planning.issue_outline import Cell, Line, outline, walk

Side = Literal["blocked_by", "blocks", ""]

# The patterns below see lower-case text with single spaces, in which a reference is "<its index>",
# struck text is "<>" and code is "`".
_NUMBER = r"[1-9][0-9]{0,9}(?!\w|\.\d)"
_REPO = r"[\w.-]{1,100}/[\w.-]{1,100}"
_MENTION = re.compile(
    rf"https?://(?:www\.)?(?P<host>[^/\s]{{1,255}})/(?P<site>{_REPO})/(?:issues|pull)/(?P<page>{_NUMBER})"
    rf"(?:[/?#][\w/?#=&-]*)?|https?://\S+|(?<![\w/.#-])(?:(?P<repo>{_REPO})#|#|gh-)(?P<number>{_NUMBER})",
    re.IGNORECASE,
)
_MAY_MENTION = re.compile(r"(?:#|gh-|/issues/|/pull/)[1-9]")
_MAY_ORDER = re.compile(r"block|depend|deps|requi|pre-?req|wait|after|need|first|before|until|once|hold|rel[iy]")
_DECORATION = re.compile(r":[a-z_]{1,30}:|[^\w\s<>`#.,;:!?()\[\]&+/|'=\u2013\u2014-]")
_REF = re.compile(r"<(\d+)>")
_ONE = r"(?:(?:both|also|the|on|by|issues?|prs?|pull requests?|tickets?|tasks?) ){0,3}<\d*>(?:<>)?"
_REMARK = r" ?\([^()]{0,200}\)"
_JOIN = r" ?(?:[,;&+/] ?)?(?:(?:and|plus|as well as|then) )?"
_LIST = rf"{_ONE}(?:(?:{_REMARK})?{_JOIN}{_ONE})*"
_ENTRY = re.compile(rf"{_JOIN}(?P<ref>{_ONE})(?P<remark>{_REMARK})?")
_REASON = re.compile(r" (?:for|[\u2013\u2014-]) [\w `-]{1,60}?(?=(?:,|,? and) <\d+> (?:for|[\u2013\u2014-]) )")
_NEW_CLAUSE = re.compile(r" ?(?:[,;]|and <\d+> (?:is|depends|blocks|needs|requires)\b)")
_LEAD = re.compile(
    r"[ :=\[(\u2013\u2014-]*(?:(?:the )?(?:work|changes?|fix|completion|merge|merging) (?:in |of |from )?)?"
)
_THIS = r"this(?: (?:one|issue|task|ticket|work|change|pr))?(?= ?(?:$|[^\w ]|and\b|being|to\b|too|first|landing))"
_DONE = r"(?:land|merge|ship|go in|be (?:merged|done|finished|completed?|closed|fixed|resolved))"
_DO = r"(?:comes?|go(?:es)?|land|happen|run|do|done|start(?:ed)?|merged?|implement(?:ed)?)(?: this| it)?(?: only)?"
_WAITS = (
    r"blocked[ _-]?(?:by|on|until)|depend(?:s|[ea]nt|ing)?[ _-]?(?:up)?on|rel(?:ies|y) on|requires?|needs?|"
    rf"wait(?:s|ing)?[ -](?:on|for|until)|awaiting|on hold until|{_DO} (?:after|once)|"
    rf"(?:can't|cannot|can not|do not|don't) (?:be )?(?:{_DO}|begin|proceed) (?:until|before|without)"
)
_HOLDS = (
    r"(?:un)?blocks|blocking|(?:will|must) (?:un)?block|(?:required|needed) (?:by|for)|"
    rf"(?:blocker|pre-?requisite|dependency) (?:for|of|to)|(?:must|should|has to|needs to) (?:come|{_DONE}) before"
)
_NOUN = r"blockers?|blocking (?:issues?|prs?)|pre-?req(?:uisite)?s?|dependenc(?:y|ies)|deps"
_PHRASE = re.compile(
    rf"(?<![\w-])(?:(?!blocking (?:issue|pr)s?:|blocking issues)(?P<blocks>{_HOLDS}|dependents)|"
    rf"{_WAITS}|(?P<noun>{_NOUN}|after(?=:)))\b(?:\(s\))?"
)
_LABEL_END = re.compile(
    r"(?: (?:the following|these|all of|issues?|prs?|tasks?|tickets?|other|first|to land|and|/|&|blockers|"
    r"prerequisites|dependencies)){0,4}(?: ?\([^()]{0,40}\))?[ :?\u2013\u2014-]*$"
)
_ADVERBS = r"(?:(?:is|are|also|still|now|currently|directly|all|both|a|an|the|hard|itself|in turn) ){0,4}"
# The other issue comes first: "#12 depends on this", "#3 must land first".
_INVERTED = re.compile(
    rf" {_ADVERBS}(?:(?P<blocks>(?:{_WAITS}) {_THIS})|(?:{_HOLDS}|block) {_THIS}|"
    rf"(?:must|should|ha(?:s|ve) to|needs? to) {_DONE} first|(?:pre-?requisite|blocker)s?(?= ?(?:$|[.,;])))"
)
_LISTS = re.compile(_LIST)
_DENIED = re.compile(
    r"(?:(?:\b(?:not|never|no|cannot|nor|neither|nothing|none|without|was|were|previously|formerly|originally|"
    r"used to|had|stopped|might|may|could|would|maybe|possibly|perhaps|optional|soft|removed?|dropped|non)|n't)"
    r"(?: (?:longer|more|be|been|being|is|a|an|the|to|have|need|\w+ly|yet|even|else|here|think|this|it|it's)){0,4}|"
    r"\b(?:if|whether|unless|when|in case)(?: [\w']+){1,3}|\b(?:if|unless|when|code|e\.g\.|example:)) \(?$|"
    r"\bnot (?:\w+ ){1,3}(?:n?or) $|\(previously\) $"
)
_OURS = re.compile(rf"\b(?:this(?: \w+)?|we|i) {_ADVERBS}$")
_THEIRS = re.compile(
    rf"(?:<\d+>(?:{_REMARK})?(?:,? ?\(?(?:which|that) | ?\(| )|\b(?:which|that|others|they) ){_ADVERBS}$"
)
_ABOUT_ANOTHER = re.compile(rf"[ (\[]*{_ONE}")
_SENTENCES = re.compile(r"(?<=[.!?])(?<!e\.g\.) (?![^()]{0,100}\))")
_WITHDRAWN = re.compile(
    r"(?:^ ?(?:is|are)|[(:,\u2013\u2014-]) ?(?:(?:not|no longer) (?:a |an )?(?:\w+ly )?(?:block|need|requi|depend)|"
    r"(?:(?:only |just )?related|optional|no longer|not any ?more|nice to have|non-blocking)(?: only)?(?:$|[).,;]))"
)
_ASIDE = re.compile(
    r"\b(?:none|no|not|nothing|n/a|see|related|relates|part of|similar|like|follows?|background|context|notes?|"
    r"optional|references?|was|previously|formerly|unblocked|closes|fixes|parent|epic|out of scope)\b|n't"
)
_PREDICATE = re.compile(r" (?:is|was|were|has|had|will|may|can|does|covers|tracks|explains|describes|for context)\b")
_NOT_AN_ISSUE = re.compile(r"(?: as(?: the| its)?)? (?:priority|colou?r|background)\b|'s (?:author|owner)")
_LOOK = 120  # how far a phrase's context reaches, which also keeps a hostile line linear


@dataclass(frozen=True)
class IssueText:
    """References are "7" in this repository and "owner/repo#7" in another."""

    blocked_by: tuple[str, ...] = ()
    blocks: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()


def read_issue(body: str, repo: str | None, host: str = "github.com") -> IssueText:
    body = body or ""  # GitHub sends null for an empty one
    lower = body.lower()
    has_edges = _MAY_MENTION.search(lower) and _MAY_ORDER.search(lower)
    has_files = MAY_NAME_FILES.search(lower)
    if not has_edges and not has_files:
        return IssueText()
    lines = outline(body)
    edges = _Edges(repo, host)
    if has_edges:
        walk(lines, edges.read, _Section(""))
    reads, writes = read_files(lines) if has_files else ((), ())
    return IssueText(tuple(edges.found["blocked_by"]), tuple(edges.found["blocks"]), reads, writes)


@dataclass
class _Section:
    side: Side
    started: bool = False
    refs_only: bool = False  # it continues a list that began on its label's line


class _Edges:
    def __init__(self, repo: str | None, host: str) -> None:
        self.found: dict[Side, dict[str, None]] = {"blocked_by": {}, "blocks": {}}
        self._repo = (repo or "").lower()
        self._host = host.lower()
        self._refs: list[str] = []
        self._spellings: dict[str, str] = {}
        self._previous: tuple[tuple[int, ...], str] = ((), "")

    def read(self, line: Line, section: _Section) -> _Section | None:
        if line.kind == "code":
            return None
        if line.kind == "row":
            self._row(line, section.side)
            return None
        text = self._render(line.cells[0])
        place, before = self._previous
        self._previous = line.place, text
        # A sentence wrapped over two lines keeps its "not".
        wrapped = place == line.place and before[-1:].isalpha() and "".join(s.text for s in line.cells[0])[:1].islower()
        listed = bool(section.side) and self._entry(text, section, line.kind == "item")
        first, section.started = not section.started, True
        if opened := self._statements(text, before[-_LOOK:] + " " if wrapped else ""):
            return opened
        if not section.side or (listed and line.kind == "text"):
            return None
        groups = line.kind != "text" or first
        return None if groups and not listed and not _ASIDE.search(text) and "<" not in text else _Section("")

    def _render(self, cell: Cell) -> str:
        parts = []
        for span in cell:
            if span.kind == "link" and _MAY_MENTION.search(span.href + span.text.lower()):
                parts.append(f" {span.href} ")  # the target decides, whatever the text claims
            else:
                parts.append({"code": "`", "struck": "\0", "emphasis": ""}.get(span.kind, span.text))
        text = re.sub("\0[\0 ]*", "\0 ", "".join(parts)).replace("<", " ").replace(">", " ").replace("\u2019", "'")
        text = _MENTION.sub(self._mention, text).replace("\0", "<>").lower()
        return " ".join(_DECORATION.sub(" ", text).split())

    def _mention(self, found: re.Match[str]) -> str:
        number, repo = found["page"] or found["number"], found["site"] or found["repo"]
        if not number or (found["host"] or self._host).lower() != self._host:
            return "\0"
        if repo and repo.lower() != self._repo:
            number = f"{self._spellings.setdefault(repo.lower(), repo)}#{number}"
        self._refs.append(number)
        return f"<{len(self._refs) - 1}>"

    def _take(self, text: str, start: int, side: Side) -> int:
        """Record the list of references at `start`, and return where it ends."""
        end = start
        while entry := _ENTRY.match(text, end) or _past_reason(text, end):
            resumed = entry.start() > end
            after = text[entry.end() : entry.end() + _LOOK]
            # In "needs #1, and #2 is related" the second begins a clause of its own.
            own_clause = _PREDICATE.match(after) or _INVERTED.match(after) or _PHRASE.match(after, 1)
            if end > start and own_clause and (resumed or _NEW_CLAUSE.match(entry[0] + after)):
                break
            end = entry.end()
            if _WITHDRAWN.match((entry["remark"] or after).lstrip()) or _NOT_AN_ISSUE.match(after):
                continue
            if ref := _REF.search(entry["ref"]):
                self.found[side][self._refs[int(ref[1])]] = None
        return end

    def _entry(self, text: str, section: _Section, is_item: bool) -> bool:
        """Read a line that stands under a label, where only its first references count."""
        if section.refs_only and (is_item or not _LISTS.fullmatch(text.removeprefix("and ").rstrip(".,"))):
            return False
        start = text.find("<")
        lead = text[:start]
        if start < 0 or _ASIDE.search(lead) or _PHRASE.search(lead) or ". " in lead:
            return False
        if not is_item and not (_ABOUT_ANOTHER.match(text) or re.fullmatch(r"and |.{0,60}(?:: |\()", lead)):
            return False
        refs = _LISTS.match(text, start)
        after = text[refs.end() :] if refs else ""
        if _INVERTED.match(after) or (not is_item and (_PREDICATE.match(after) or _PHRASE.match(after, 1))):
            return False
        return self._take(text, start, section.side) > start

    def _statements(self, text: str, before: str) -> _Section | None:
        """Read the phrases of a line, and return the section that its last one opens."""
        opened = None
        theirs = False
        for sentence in _SENTENCES.split(text):
            theirs = theirs or bool(_ABOUT_ANOTHER.match(sentence))
            opened = self._phrases(before + sentence, len(before), theirs)
            self._inverted(sentence)
            before = ""
        return opened

    def _phrases(self, text: str, end: int, theirs: bool) -> _Section | None:
        opened = None
        taken = -1
        for phrase in _PHRASE.finditer(text, end):
            if phrase.start() < end:
                continue
            before = text[max(0, phrase.start() - _LOOK) : phrase.start()]
            another = theirs or (_THEIRS.search(before) and phrase.start() != taken + 1)
            if _DENIED.search(before) or (another and not _OURS.search(before)):
                continue
            side: Side = "blocks" if phrase["blocks"] else "blocked_by"
            if _LABEL_END.match(text, phrase.end()):
                # "Update the dependencies" is a task, where "Dependencies" is a label.
                bare = phrase["noun"] or " " not in phrase[0]
                if not bare or re.fullmatch(r"[\d. ]*(?:(?:hard|known|open|issue|this|it|this issue) )?", before):
                    return _Section(side)
                continue
            start = phrase.end()
            if lead := re.match(r"(?: the following| these)?(?: issues| prs)?:| (?:is|are)\b", text[start:][:_LOOK]):
                start += lead.end()
            lead = _LEAD.match(text, start)
            start = lead.end() if lead else start
            if (text.endswith("?") and _LISTS.fullmatch(text, start, len(text) - 1)) or not _ENTRY.match(text, start):
                continue
            taken = end = self._take(text, start, side)
            if text[end : end + 6] in ("", ",", " and", ", and"):
                opened = _Section(side, refs_only=end == len(text))
        return opened

    def _inverted(self, text: str) -> None:
        for refs in _LISTS.finditer(text):
            claim = _INVERTED.match(text, refs.end())
            if not claim or text.endswith("?"):
                continue
            start = refs.start()
            before = text[max(0, start - _LOOK) : start]
            if re.search(r"\b(?:on|by|requires|needs|blocks):? $", before) or refs[0].startswith(("on ", "by ")):
                start = text.rfind("<", start, refs.end())  # the others belong to the phrase before
            if not _DENIED.search(before):
                self._take(text[start : refs.end()], 0, "blocks" if claim["blocks"] else "blocked_by")

    def _row(self, line: Line, side: Side) -> None:
        cells = [self._render(cell) for cell in line.cells]
        if label := _label(cells[0]):
            self._entry(" ".join(cells[1:2]), _Section(label), True)
            return
        for index, cell in enumerate(cells):
            label = _label(self._render(line.header[index])) if line.header and cell else ""
            if label or side:
                self._entry(cell, _Section(label or side), True)
            self._statements(cell, "")
            if not label and _REF.search(cell):
                return  # the rest of the row is about that issue


def _past_reason(text: str, start: int) -> re.Match[str] | None:
    """The next entry of "#1 for the schema and #2 for the client"."""
    reason = _REASON.match(text, start)
    return _ENTRY.match(text, reason.end()) if reason and not _ASIDE.search(reason[0]) else None


def _label(text: str) -> Side:
    phrase = _PHRASE.match(text)
    if not phrase or not _LABEL_END.match(text, phrase.end()):
        return ""
    return "blocks" if phrase["blocks"] else "blocked_by"
