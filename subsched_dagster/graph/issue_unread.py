"""Collects the sentences of an issue that look like a dependency and were not read as one."""

from typing import NamedTuple

from subsched_dagster.graph import issue_phrases as words
from subsched_dagster.graph.issue_outline import Cell, Span
from subsched_dagster.graph.issue_refs import Mentions

MAX_UNREAD = 5


class Unread(NamedTuple):
    """A sentence that looks like a dependency and was not read as one."""

    sentence: str
    refs: tuple[str, ...]
    """The issues that it mentions, or none if any mention is unclear."""


class Doubts:
    """Collects up to `MAX_UNREAD` such sentences, so that `plan` and `explain` can warn about them."""

    def __init__(self, mentions: Mentions) -> None:
        self.unread: list[Unread] = []
        self.understood: set[int] = set()  # the marks that became edges, or that their author withdrew
        self.refused: set[int] = set()  # those that stand where an edge does, but name no issue or too many
        self._mentions = mentions

    def examine(self, cell: Cell, text: str, wrapped: str, is_entry: bool) -> None:
        """Collect the doubtful sentences of a line whose dependencies have been read.

        `text` is the rendered cell, `wrapped` is the end of the line that it continues, and `is_entry` says that it
        stands under a dependency label.
        """
        sentences = words.SENTENCES.split(text)
        for index, sentence in enumerate(sentences):
            if len(self.unread) == MAX_UNREAD:
                return
            marks = [int(mark) for mark in words.REF.findall(sentence)]
            doubted = self.understood.isdisjoint(marks) and (
                _looks_ordered("" if index else wrapped, sentence)
                or (is_entry and not index and words.LOOSE_ENTRY.search(sentence) and not words.ASIDE.search(sentence))
            )
            if doubted or not self.refused.isdisjoint(marks):
                line = " ".join("".join(map(_as_typed, cell)).split())
                typed = words.SENTENCES.split(line)
                named = [self._mentions.refs(mark) for mark in marks]
                refs = tuple(refs[0] for refs, _ in named) if all(whole for _, whole in named) else ()
                self.unread.append(Unread(typed[index] if len(typed) == len(sentences) else line, refs))


def _looks_ordered(wrapped: str, sentence: str) -> bool:
    """Return whether a sentence seems to state a dependency, and does not deny it."""
    text = wrapped + sentence
    for cue in words.CUE.finditer(text, len(wrapped)):
        before, after = text[max(0, cue.start() - words.LOOK) : cue.start()], text[cue.end() : cue.end() + words.LOOK]
        if words.NOTHING.match(after):
            continue
        if not (words.NEAR_MENTION.match(after) or (cue["strong"] and words.OPENING.fullmatch(before))):
            continue
        if not (denial := words.DENIED.search(before)) or words.GUESSED.search(denial[0]):
            return True
    return False


def _as_typed(span: Span) -> str:
    return {"code": f"`{span.text}`", "emphasis": ""}.get(span.kind, span.text)
