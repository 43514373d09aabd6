"""Reads an issue's text for the issues that it waits for, those that wait for it, and the files that it names."""

import re
from dataclasses import dataclass, field
from typing import Literal

from subsched_dagster.graph import issue_phrases as words
from subsched_dagster.graph.issue_files import MAY_NAME_FILES, read_files
from subsched_dagster.graph.issue_outline import Line, outline, walk
from subsched_dagster.graph.issue_refs import MAY_MENTION, Mentions
from subsched_dagster.graph.issue_unread import Doubts, Unread

Side = Literal["blocked_by", "blocks", ""]

MAX_RANGE = 100  # a range such as #1-#9 counts only while the issue stays within this many edges on that side
_MAY_ORDER = re.compile(
    r"block|depend|deps|requi|pre-?req|wait|after|need|first|before|until|once|h[eo]ld|rel[iy]|when|soon|gated|"
    r"contingent|pending|build|stacked|top of"
)
_MAY_WAIT = re.compile(r"blocke[dr]|depend|waiting|pre-?req|(?:#|issue|pr|ticket) ?\d")


@dataclass(frozen=True)
class IssueText:
    """What was read from one issue. An issue is "7" in this repository and "owner/repo#7" in another."""

    blocked_by: tuple[str, ...] = ()
    blocks: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    unread: tuple[Unread, ...] = field(default=(), compare=False)


def read_issue(body: str, repo: str | None, host: str = "github.com") -> IssueText:
    """Return the dependencies and files that an issue's body states. `repo` is the issue's own repository."""
    body = body or ""  # GitHub sends null for an empty one
    lower = body.lower()
    has_edges = _MAY_ORDER.search(lower) and (MAY_MENTION.search(lower) or _MAY_WAIT.search(lower))
    has_files = MAY_NAME_FILES.search(lower)
    if not has_edges and not has_files:
        return IssueText()
    lines = outline(body)
    edges = _Edges(repo, host)
    if has_edges:
        walk(lines, edges.read, _Section(""))
    reads, writes = read_files(lines) if has_files else ((), ())
    return IssueText(
        tuple(edges.found["blocked_by"]), tuple(edges.found["blocks"]), reads, writes, tuple(edges.doubts.unread)
    )


@dataclass
class _Section:
    """The lines under a label such as "Blocked by:". With an empty `side`, they are under no such label."""

    side: Side
    started: bool = False
    refs_only: bool = False  # it continues a list that began on its label's line


class _Edges:
    """Collects an issue's dependencies, line by line."""

    def __init__(self, repo: str | None, host: str) -> None:
        self.found: dict[Side, dict[str, None]] = {"blocked_by": {}, "blocks": {}}
        self._mentions = Mentions(repo, host)
        self.doubts = Doubts(self._mentions)
        self._previous: tuple[tuple[int, ...], str] = ((), "")

    def read(self, line: Line, section: _Section) -> _Section | None:
        """Record a line's dependencies, and return the section that it opens, if any."""
        if line.kind == "code":
            return None
        if line.kind == "row":
            self._row(line, section.side)
            return None
        text = self._mentions.render(line.cells[0])
        place, before = self._previous
        self._previous = line.place, text
        # A sentence wrapped over two lines keeps its "not".
        wrapped = place == line.place and before[-1:].isalpha() and "".join(s.text for s in line.cells[0])[:1].islower()
        listed = bool(section.side) and self._entry(text, section, line.kind == "item")
        first, section.started = not section.started, True
        before = before[-words.LOOK :] + " " if wrapped else ""
        opened = self._statements(text, before)
        is_entry = bool(section.side) and not section.refs_only and (first or line.kind == "item")
        self.doubts.examine(line.cells[0], text, before, is_entry)
        if opened:
            return opened
        if not section.side or (listed and line.kind == "text"):
            return None
        groups = line.kind != "text" or first
        return None if groups and not listed and not words.ASIDE.search(text) and "<" not in text else _Section("")

    def _take(self, text: str, start: int, side: Side) -> int:
        """Record the list of references at `start`, and return where it ends."""
        end = start
        while entry := words.ENTRY.match(text, end) or _past_reason(text, end):
            resumed = entry.start() > end
            after = text[entry.end() : entry.end() + words.LOOK]
            # In "needs #1, and #2 is related" the second begins a clause of its own.
            own_clause = words.PREDICATE.match(after) or words.INVERTED.match(after) or words.PHRASE.match(after, 1)
            if end > start and own_clause and (resumed or words.NEW_CLAUSE.match(entry[0] + after)):
                break
            end = entry.end()
            if not (ref := words.REF.search(entry["ref"])):
                continue
            if words.WITHDRAWN.match((entry["remark"] or after).lstrip()) or words.NOT_AN_ISSUE.match(after):
                self.doubts.understood.add(int(ref[1]))
            else:
                self._record(int(ref[1]), side)
        return end

    def _record(self, mark: int, side: Side) -> None:
        refs, whole = self._mentions.refs(mark, MAX_RANGE - len(self.found[side]))
        self.found[side].update(dict.fromkeys(refs))
        if mark not in self.doubts.understood:
            (self.doubts.understood if whole else self.doubts.refused).add(mark)

    def _entry(self, text: str, section: _Section, is_item: bool) -> bool:
        """Record the first references of a line under a label, and return whether it had any that count."""
        if section.refs_only and (is_item or not words.LISTS.fullmatch(text.removeprefix("and ").rstrip(".,"))):
            return False
        start = text.find("<")
        lead = text[:start]
        if start < 0 or words.ASIDE.search(lead) or words.PHRASE.search(lead) or ". " in lead:
            return False
        if not is_item and not (words.ABOUT_ANOTHER.match(text) or re.fullmatch(r"and |.{0,60}(?:: |\()", lead)):
            return False
        refs = words.LISTS.match(text, start)
        after = text[refs.end() :] if refs else ""
        if words.INVERTED.match(after) or (
            not is_item and (words.PREDICATE.match(after) or words.PHRASE.match(after, 1))
        ):
            return False
        return self._take(text, start, section.side) > start

    def _statements(self, text: str, before: str) -> _Section | None:
        """Record the dependencies that a line's sentences state, and return the section that the last one opens."""
        opened = None
        theirs = False
        for sentence in words.SENTENCES.split(text):
            theirs = theirs or bool(words.ABOUT_ANOTHER.match(sentence))
            opened = self._phrases(before + sentence, len(before), theirs)
            self._inverted(sentence)
            self._in_sequence(before + sentence, len(before), theirs)
            before = ""
        return opened

    def _phrases(self, text: str, end: int, theirs: bool) -> _Section | None:
        """Record phrases such as "blocked by #1". With `theirs`, the sentence is about another issue."""
        opened = None
        taken = -1
        for phrase in words.PHRASE.finditer(text, end):
            if phrase.start() < end:
                continue
            before = text[max(0, phrase.start() - words.LOOK) : phrase.start()]
            another = theirs or (words.THEIRS.search(before) and phrase.start() != taken + 1)
            if words.DENIED.search(before) or (another and not words.OURS.search(before)):
                continue
            side: Side = "blocks" if phrase["blocks"] else "blocked_by"
            if words.LABEL_END.match(text, phrase.end()):
                # "Update the dependencies" is a task, where "Dependencies" is a label.
                bare = phrase["noun"] or " " not in phrase[0]
                if not bare or re.fullmatch(r"[\d. ]*(?:(?:hard|known|open|issue|this|it|this issue) )?", before):
                    return _Section(side)
                continue
            start = phrase.end()
            if lead := re.match(
                r"(?: the following| these)?(?: issues| prs)?:| (?:is|are)\b", text[start : start + words.LOOK]
            ):
                start += lead.end()
            lead = words.LEAD.match(text, start)
            start = lead.end() if lead else start
            if not words.ENTRY.match(text, start) and not text.endswith("?"):
                start = _past_work(phrase, before) or start
            if (text.endswith("?") and words.LISTS.fullmatch(text, start, len(text) - 1)) or not words.ENTRY.match(
                text, start
            ):
                continue
            end = self._take(text, start, side)
            while more := words.MORE_WORK_IN.match(text, end):
                end = self._take(text, more.end(), side)
            taken = end
            if text[end : end + 6] in ("", ",", " and", ", and"):
                opened = _Section(side, refs_only=end == len(text))
        return opened

    def _in_sequence(self, text: str, start: int, theirs: bool) -> None:
        """Record "once #1 is merged" and "do #1 first", unless the sentence is about another issue."""
        if text.endswith("?"):
            return
        for found in words.DO_FIRST.finditer(text, start):
            before = text[max(0, found.start() - words.LOOK) : found.start()]
            if not (words.NO_ORDER.search(before) or words.DENIED.search(before) or (theirs and found.start())):
                self._take(text, found.end(), "blocked_by")
        if theirs or not (once := words.ONCE.search(text, start)):
            return
        events, end = [], once.start()
        while once and (refs := words.LISTS.match(text, once.end())):
            events.append(refs[0])
            end = refs.end()
            once = words.AND_ONCE.match(text, end)
        rest = f"{text[: text.find(events[0])]} {text[end:]}"
        if not any(each.search(rest) for each in (words.ANOTHER_STARTS, words.NO_ORDER, words.STOPGAP, words.SYMPTOM)):
            self._take(", ".join(events), 0, "blocked_by")

    def _inverted(self, text: str) -> None:
        """Record phrases in which the other issue comes first, such as "#12 depends on this"."""
        for refs in words.LISTS.finditer(text):
            claim = words.INVERTED.match(text, refs.end())
            if not claim or text.endswith("?"):
                continue
            start = refs.start()
            before = text[max(0, start - words.LOOK) : start]
            if re.search(r"\b(?:on|by|requires|needs|blocks):? $", before) or refs[0].startswith(("on ", "by ")):
                start = text.rfind("<", start, refs.end())  # the others belong to the phrase before
            if not words.DENIED.search(before):
                self._take(text[start : refs.end()], 0, "blocks" if claim["blocks"] else "blocked_by")

    def _row(self, line: Line, side: Side) -> None:
        """Record the dependencies in a table row, whose label is its first cell or its column's header."""
        cells = [self._mentions.render(cell) for cell in line.cells]
        if label := _label(cells[0]):
            self._entry(" ".join(cells[1:2]), _Section(label), True)
            for typed, cell in zip(line.cells[1:2], cells[1:2], strict=True):
                self.doubts.examine(typed, cell, "", True)
            return
        for index, cell in enumerate(cells):
            label = _label(self._mentions.render(line.header[index])) if line.header and cell else ""
            if label or side:
                self._entry(cell, _Section(label or side), True)
            self._statements(cell, "")
            self.doubts.examine(line.cells[index], cell, "", bool(label))
            if not label and words.REF.search(cell):
                return  # the rest of the row is about that issue


def _past_reason(text: str, start: int) -> re.Match[str] | None:
    """Match the next reference after a reason, as #2 in "#1 for the schema and #2 for the client"."""
    reason = words.REASON.match(text, start)
    return words.ENTRY.match(text, reason.end()) if reason and not words.ASIDE.search(reason[0]) else None


def _past_work(phrase: re.Match[str], before: str) -> int | None:
    """Return where the mention of "depends on the schema work in #1" begins."""
    if phrase["blocks"] or not words.SUBJECT.search(before):
        return None
    pattern = words.NEEDED_WORK_IN if phrase[0].startswith(("need", "require")) else words.WORK_IN
    found = pattern.match(phrase.string, phrase.end())
    return found.end() if found else None


def _label(text: str) -> Side:
    """Return the side that a label such as "Blocked by" announces, or "" if the text is no such label."""
    phrase = words.PHRASE.match(text)
    if not phrase or not words.LABEL_END.match(text, phrase.end()):
        return ""
    return "blocks" if phrase["blocks"] else "blocked_by"
