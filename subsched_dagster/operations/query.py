"""Reads a selection in plain English or Japanese. The whole text must fit one form, so nothing is ever guessed."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import InvalidInput
from subsched_dagster.text import one_line

MAX_LENGTH, MAX_RANGE = 2000, 10_000
_FLAGS = re.IGNORECASE | re.ASCII

_TO = r" ?(?:-|\u2013|~|〜|\.\.|to|through|から) ?"
_ITEM = rf"#?(\d{{1,10}})(?!\d)(?:{_TO}#?(\d{{1,10}})(?!\d)(?:まで)?)?"
_NUMBERS = rf"{_ITEM}(?:(?:,? and | ?[,&、と] ?| ){_ITEM})*"
_NOT_A_NAME = r"(?:no|not|all|any|an?|the|or|and|in|of|please|only|except|but|issues?)\b(?![\w/:-])"
_NAME = rf"""(?:"[^"]+"|'[^']+'|「[^」]+」|(?!{_NOT_A_NAME})[^\W\d][\w/:.+-]*)"""
_NAMES = rf"{_NAME}(?:(?:,? and |, ?){_NAME})*"
_SLUG = r"(?:https://github\.com/)?((?!\d+/|w/o\b)[\w-]+/[\w.-]*\w)"

_VERB = r"(?:please )?(?:(?:run|execute|process|implement|do|fix|resolve|handle|work on|start|queue)(?: |$))?"
_ISSUES = r"(?:all (?:of )?|every )?(?:the )?(?:open )?(?:github )?issues?"
_IN_REPO = rf"(?:^| (?:in|of|from|for|on) )(?:the )?(?:repo(?:sitory)? )?{_SLUG}(?=$|,? )"
_EXCEPT = rf",? (?:except(?: for)?|excluding|but not|other than|without) (?:issues? )?(?P<without>{_NUMBERS})"
_ENGLISH = (
    rf"everything|all(?: open)?|(?=all |every |(?:the )?open ){_ISSUES}",
    rf"(?:only )?(?:{_ISSUES} (?:numbers? )?)?(?:from (?=#?\d+{_TO}#?\d))?(?P<among>{_NUMBERS})",
    rf"{_ISSUES} (?:(?:that are )?(?:labell?ed|tagged)(?: with| as)?|with (?:the )?labels?:?) (?P<labels>{_NAMES})",
    rf"{_ISSUES} with (?:the |an? )?(?P<labels>{_NAME}) label",
    rf"labels? ?[:=] ?(?P<labels>{_NAMES})",
)
_KNOWN = r"(?:all (?:of )?)?(?:the )?(?:open )?(?P<labels>{names})(?: issues)?"

_EVERY, _TASK = "(?:すべて|全て|全部|全件)", "(?:issues?|イシュー|課題)"
_OPEN = f"(?:(?:オープンな?|open|未解決の) ?)?{_TASK}"
_DO = f" ?(?:を ?)?(?P<every>{_EVERY})?(?:実行|処理|実装|対応)(?:して(?:ください|下さい)?|する)?$"
_JAPANESE = (
    rf"{_EVERY}(?:の ?{_OPEN})?",
    rf"(?:{_TASK} ?)?(?P<among>{_NUMBERS})番?",
    rf"(?P<labels>{_NAME}) ?ラベル(?:の|が?付いた|付きの) ?{_OPEN}",
)


@dataclass(frozen=True)
class ParsedQuery:
    selection: Selection | None
    """None if it names only a repository."""
    repo: str | None


def read_query(query: str, known_labels: Iterable[str]) -> ParsedQuery:
    """Return the selection and the repository that a sentence names.

    A label needs the word "label" beside it, unless it is one of `known_labels`.
    """
    if len(query) > MAX_LENGTH:
        raise _refusal(query, f"it is longer than {MAX_LENGTH:,} characters")
    text = " ".join(re.sub("[\u201c\u201d]", '"', unicodedata.normalize("NFKC", query)).split())
    text = re.sub(r"(?:,? please)?[.!。]?$", "", text, flags=_FLAGS)
    if re.search(r"(?<![#\d])\d{1,3},\d{3}(?!\d)", text):
        raise _refusal(query, "a comma between digits could be part of one number; put a space after it")
    known = _KNOWN.format(names="|".join(map(re.escape, known_labels)) or "(?!)")
    if order := re.search(_DO, text, _FLAGS):
        repo, text = _take(rf"^{_SLUG} ?の ?", re.sub(r"(?i)^github ?の ?", "", text[: order.start()]))
        without, text = _take(rf"^({_NUMBERS})(?:以外の|を除く|を除いた) ?", text)
        forms = [*_JAPANESE, known, *([_OPEN] if order["every"] or without else [])]
    else:
        repo, text = _take(
            _IN_REPO,
            re.sub(f"^{_VERB}", "", text, flags=_FLAGS),
            unless_before=" (?!except|excluding|but not|other than|without)",
        )
        without, text = _take(f"{_EXCEPT}$", text)
        forms = [*_ENGLISH, known]
    if repo and not text and not without:
        return ParsedQuery(None, repo)
    if not (found := next(filter(None, (re.fullmatch(form, text, _FLAGS) for form in forms)), None)):
        raise _refusal(query, "it fits none of the known forms")
    return ParsedQuery(_selection(query, found.groupdict(), without), repo)


def _take(pattern: str, text: str, unless_before: str = "(?!)") -> tuple[str | None, str]:
    """Return the first group of a pattern's match, and the text without the match."""
    if not (found := re.search(f"{pattern}(?!{unless_before})", text, _FLAGS)):
        return None, text
    return found[1], text[: found.start()] + text[found.end() :]


def _selection(query: str, parts: dict[str, str], left_out: str | None) -> Selection:
    (among, ranged), (without, _) = _numbers(query, parts.get("among", "")), _numbers(query, left_out or "")
    if among and not among - without:
        raise _refusal(query, "it leaves out every issue that it names")
    if among and not ranged:
        return Selection(mode="list", keys=among - without)
    labels = tuple(name.strip("\"'「」") for name in re.findall(rf"(?<![\w-]){_NAME}", parts.get("labels", ""), _FLAGS))
    if "labels" in parts and not re.fullmatch(_NAMES, parts["labels"], _FLAGS):  # a known one, such as `to do`
        labels = (parts["labels"],)
    # A range covers pull requests and closed issues too, and unlike a number it vouches for no one's text.
    return Selection(mode="label" if labels else "all-open", labels=labels, keys=among, without=without)


def _numbers(query: str, text: str) -> tuple[frozenset[str], bool]:
    """Return the issue numbers in a list, and whether it has a range."""
    items, numbers = list(re.finditer(_ITEM, text, _FLAGS)), set[int]()
    for item in items:
        first, last = int(item[1]), int(item[2] or item[1])
        if not 1 <= first <= last < first + MAX_RANGE:
            raise _refusal(query, f"{item[0]} is not a number from 1, or a rising range of up to {MAX_RANGE:,}")
        numbers.update(range(first, last + 1))
    return frozenset(map(str, numbers)), any(item[2] for item in items)


def _refusal(query: str, why: str) -> InvalidInput:
    examples = '"all open issues except #7", "issues 3-9 and 12" or "issues labelled backend in acme/app"'
    return InvalidInput(f"{one_line(query)!r} is not understood: {why}. Write such as {examples}")
