"""What someone has said on an issue or a pull request, and whether it is an order, a request, or neither."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from subsched_dagster.lifecycle.pull_request import Thread

_COMMAND = re.compile(r"\s*/subsched(?![\w/-])[:,]?\s*(?P<verb>[^\s.,:;!]*)[.,:;!]?(?P<rest>.*)", re.IGNORECASE)
_OTHER_COMMAND = re.compile(r"(?:/[a-z][\w-]*(?: +\S+){0,2}(?:\s*\n|$))+", re.IGNORECASE)
_MENTION = r"(?<![\w`])@[\w-]+(?:/[\w-]+|\[bot\])?"
_OPENS_WITH_A_NAME = re.compile(rf"\W*(?:(?:/?cc|fyi|ping|hey|hi|hello)\W+)?{_MENTION}", re.IGNORECASE)
_ENDS_WITH_A_NAME = re.compile(
    rf"[^.!?\n]*(?:[,?]\s*{_MENTION}\W*|\b(?:you|your|thoughts|wdyt)\b(?: \w+)? {_MENTION}\s*\?)", re.IGNORECASE
)
# "@Override is missing" and "@octocat is right" speak of a name, and not to it.
_IS_ABOUT_A_NAME = re.compile(rf"{_MENTION} (?:is|isn't|was|has|should|must|needs|can't|does|doesn't|seems)\b[^?]*")
_DISLIKE = r"👎|❌|😕|(?<![\w-])-1\b|:(thumbsdown|x|confused):|(?<!what i )(?<!what we )\bneeded"
_THANKS = """thanks thank thx ty tysm cheers appreciated danke merci gracias obrigado grazie спасибо 谢谢 ありがとう
    ありがとうございます"""
_PRAISE = """lgtm sgtm good great nice awesome perfect excellent cool neat brilliant lovely love beautiful fine ok okay
    wonderful amazing fantastic approved approving ship merging merged done resolved fixed better works sense 1"""
_FILLERS = """a all am and catch change changes clean everything exactly fix for i is it job later ll look looking looks
    lot m makes many me merge much needed now one quick really s shortly so soon sounds stuff that the this to today
    tomorrow tonight turnaround update very wanted we well what will work you helpful locally on review tested
    working"""


class Command(NamedTuple):
    verb: str
    rest: str
    """What follows the verb, and then whatever else the comment says."""


@dataclass(frozen=True)
class Remark:
    kind: Literal["comment", "review", "line"]
    id: int
    by: Literal["subsched", "writer", "bot", "outsider"]
    """A bot is one of the listed `review_bots`."""
    author: str
    text: str
    """As a reader sees it."""
    at: datetime | None = None
    mark: str = ""
    """For one of subsched's own: its first line, which says what it is."""
    thread: Thread | None = None
    verdict: Literal["approves", "objects"] | None = None
    node: str = ""
    """Its id in GitHub's GraphQL."""
    commit: str = ""
    """For a review: the head that it is of."""

    @property
    def name(self) -> str:
        """An id that stays the same."""
        return f"{self.kind}:{self.id}"

    @property
    def with_place(self) -> str:
        """Its text, after the file and the line that it is on."""
        if not (thread := self.thread):
            return self.text
        return f"{thread.path}{f':{thread.line}' if thread.line else ''}: {self.text}"

    def asks(self, account: str = "") -> bool:
        """Say whether an agent should act on it. `account` is the login under which subsched writes."""
        if self.by not in ("writer", "bot") or not self.text or command_in(self.text):
            return False
        if self.verdict == "approves" and not _names_us(self.text, account):
            return False
        return self.verdict == "objects" or asks_for_something(self.text, account)


def command_in(text: str) -> Command | None:
    """Return the `/subsched` command that starts a line, if one does. Quoting one gives no order."""
    for line in _spoken(text) if "/subsched" in text.lower() else ():
        if found := _COMMAND.fullmatch(re.sub(r"^\s*`([^`]+)`\s*$", r"\1", line)):
            before, _, after = f"\n{text}".partition(f"\n{line}")
            return Command(found["verb"].lower(), f"{found['rest']}{after}\n{before}".strip())
    return None


def asks_for_something(text: str, account: str = "") -> bool:
    """Say whether a comment is more than thanks, praise, or talk to someone else. In doubt it is."""
    return not (is_for_someone_else(text, account) or _says_only(text, f"{_THANKS} {_PRAISE}"))


def is_only_thanks(text: str) -> bool:
    return any(letter.isalpha() for letter in text) and _says_only(text, _THANKS)


def is_for_someone_else(text: str, account: str = "") -> bool:
    """Say whether a comment addresses a person or another bot by name, and not subsched too."""
    words = "\n".join(_spoken(text)).strip()
    if _names_us(words, account):
        return False
    opening, *rest = re.split(r"(?<=[.!])\s+", words, maxsplit=1)
    if rest and "@" not in opening and _says_only(opening, f"{_THANKS} {_PRAISE}"):
        words = rest[0]
    if _IS_ABOUT_A_NAME.fullmatch(words):
        return False
    return bool(
        _OPENS_WITH_A_NAME.match(words) or _ENDS_WITH_A_NAME.fullmatch(words) or _OTHER_COMMAND.fullmatch(words)
    )


def _names_us(text: str, account: str) -> bool:
    # A person's account, whose token subsched may have, is that person.
    ours = {"subsched", account.lower().removesuffix("[bot]") if re.search("bot|subsched", account.lower()) else ""}
    return any(name[1:].lower().removesuffix("[bot]") in ours for name in re.findall(_MENTION, text))


def _says_only(text: str, vocabulary: str) -> bool:
    own = "\n".join(line for line in text.split("\n") if not line.lstrip().startswith(">"))
    words = set(re.findall(r"\w+", re.sub(rf"{_MENTION}|:[\w+-]+:", " ", own.lower())))
    is_courtesy = not words or (
        not words.isdisjoint(known := vocabulary.split()) and words <= {*known, *_FILLERS.split()}
    )
    # Of "fix this, thanks", only the first word tells that it is an order.
    order = r"(^|[.,!]\s*)(fix|change|update|clean|look|review|work)\b"
    return is_courtesy and not re.search(rf"\?|{order}|{_DISLIKE}", own, re.IGNORECASE)


def _spoken(text: str) -> list[str]:
    from subsched_dagster.forges.markup import spoken  # `status` has no use for its parser

    return spoken(text)


def split_by_home(said: Sequence[Remark], listening_since: datetime) -> tuple[Sequence[Remark], Sequence[Remark]]:
    """Return what an earlier home has heard, which is all that it wrote a comment after, and the rest."""
    last = max(
        (place for place, each in enumerate(said) if each.mark and each.at and each.at < listening_since), default=0
    )
    return said[:last], said[last:]
