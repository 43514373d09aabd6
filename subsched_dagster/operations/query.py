"""Reads a selection in plain English or Japanese. Every word must be understood, so nothing is ever guessed."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from subsched_dagster.config.github import Selection
from subsched_dagster.errors import InvalidInput
from subsched_dagster.text import one_line

MAX_LENGTH, MAX_RANGE = 2000, 10_000
_FLAGS = re.IGNORECASE | re.ASCII
_NAME = r"""(?:"[^"]+"|'[^']+'|「[^」]+」|[^\s,"'\u3000-\u30ff]+)"""
_NUMBER = r"#?\d{1,10}(?![\w/]|\.\d)"
_ITEM = rf"(?<![\w/#-])({_NUMBER})(?:\s*(?:-|\u2013|~|〜|\.\.|to|through|から)\s*({_NUMBER})(?:まで)?)?"
_EXCEPT = r"\b(?:except(?: for)?|excluding|but not|but|other than|without)\b"
_EXCEPT_BEFORE = r"((?:#?\d[\d#\s,、と~〜-]*))(?:以外|を除(?:く|いて|いた|き))"
_LABELS = (
    r"\b(?:labell?ed|tagged|labels?)(?: with| as)?(?:\s*[:=]\s*|\s+)"
    rf"({_NAME}(?:\s*(?:,|\band\b)\s*(?!#?\d|in\b){_NAME})*)",
    rf"({_NAME})\s*ラベル",
)
_LABEL_FIRST = rf"\b(?:with|having) (?:the |an? )?(?!(?:the|an?) )({_NAME}) label\b"
_REPO = r"(?<![\w/])(?:https://github\.com/)?((?![\d#]+/)[\w-]+/[\w.-]*\w)"
_ALL = r"\b(?:all|every|everything)\b|\bopen issues\b|すべて|全て|全部|全件"
_FILLER = (
    r"\b(?:please|run|execute|process|implement|do|fix|resolve|handle|work on|start|queue|the|open|issues?|github|"
    r"repo|repository|in|of|for|from|on|with|and|that are|only|numbers?)\b|[,.!&。、]|"
    r"実行|処理|実装|対応|して|ください|下さい|オープン|未解決|イシュー|課題|リポジトリ|付いた|ついた|付き|[のをなとがで番]"
)


@dataclass(frozen=True)
class Reading:
    selection: Selection | None
    """None if it names only a repository."""
    repo: str | None


def read_query(query: str, known_labels: Iterable[str]) -> Reading:
    """A label needs the word "label" beside it, unless it is one of `known_labels`."""
    if len(query) > MAX_LENGTH:
        raise _refusal(query, f"it is longer than {MAX_LENGTH:,} characters")
    typed = " ".join(unicodedata.normalize("NFKC", query).split())
    wanted, *unwanted = re.split(_EXCEPT, re.sub("[\u201c\u201d]", '"', typed), flags=_FLAGS)
    wanted, more = _take(_EXCEPT_BEFORE, wanted)
    labels = []
    for pattern in (_LABEL_FIRST, *_LABELS, *(rf"(?<![\w/-])({re.escape(name)})(?![\w/-])" for name in known_labels)):
        wanted, found = _take(pattern, wanted)
        labels += [
            name.strip("\"'「」").rstrip(".") for each in found for name in re.findall(_NAME, each[1]) if name != "and"
        ]
    wanted, repos = _take(_REPO, wanted)
    excepted, more_repos = _take(_REPO, ", ".join([*unwanted, *(each[1] for each in more)]))
    if re.search(r"(?<![#\d])\d+ (?:open )?issues|\bfrom #?\d+\b(?! ?(?:to|through|-))", wanted, _FLAGS):
        raise _refusal(query, "a count, or a range without an end, does not say which issues")
    wanted, everything = _take(_ALL, wanted)
    (among, ranged), (without, _) = _numbers(query, wanted), _numbers(query, excepted)
    if len(names := {each[1] for each in (*repos, *more_repos)}) > 1:
        raise _refusal(query, "it names more than one repository")
    repo = next(iter(names), None)
    if unwanted[1:]:
        raise _refusal(query, "it has more than one exception; list what is left out once")
    if unwanted and not without:
        raise _refusal(query, "only numbers and ranges can be left out")
    if among and not among - without:
        raise _refusal(query, "it leaves out every issue that it names")
    if among and everything and not ranged:
        raise _refusal(query, "it asks both for all issues and for some")
    if not (labels or among or everything):
        if repo and not without:
            return Reading(None, repo)
        raise _refusal(query, "it names no issue, label or repository")
    if among and not ranged and not labels:
        return Reading(Selection(mode="list", keys=among - without), repo)
    # A range covers pull requests and closed issues too, and unlike a number it vouches for no one's text.
    chosen = Selection(mode="label" if labels else "all-open", labels=tuple(labels), keys=among, without=without)
    return Reading(chosen, repo)


def _take(pattern: str, text: str) -> tuple[str, list[re.Match[str]]]:
    return re.sub(pattern, " ", text, flags=_FLAGS), list(re.finditer(pattern, text, _FLAGS))


def _numbers(query: str, text: str) -> tuple[frozenset[str], bool]:
    """Those in the text, and whether it has a range. Nothing else but filler may be left."""
    rest, items = _take(_ITEM, text)
    if unknown := _take(_FILLER, rest)[0].split():
        raise _refusal(query, f"cannot place {one_line(' '.join(unknown), 80)!r}")
    numbers: set[int] = set()
    for item in items:
        first, last = int(item[1].lstrip("#")), int((item[2] or item[1]).lstrip("#"))
        if not 1 <= first <= last < first + MAX_RANGE:
            raise _refusal(query, f"{item[0]} is not a number from 1, or a rising range of up to {MAX_RANGE:,}")
        numbers.update(range(first, last + 1))
    return frozenset(map(str, numbers)), any(item[2] for item in items)


def _refusal(query: str, why: str) -> InvalidInput:
    examples = '"all open issues except #7", "issues 3-9 and 12" or "issues labelled backend in acme/app"'
    return InvalidInput(f"{one_line(query)!r} is not understood: {why}. Write such as {examples}, or use the flags")
