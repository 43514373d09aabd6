"""Finds typed text that valid YAML would silently drop: after a `#`, or as a leading `!` or `&`.

A comment is told from text by what its key holds, so `concurrency: 2 #why` stays a comment.
"""

import re
from collections.abc import Sequence
from typing import Literal, NoReturn

import yaml

from subsched_dagster.config.yaml_syntax import QUOTE
from subsched_dagster.text import one_line

Holds = Literal["prose", "command", "name", "issues", "other"]
_HOLDS: dict[str, Holds] = {
    "description": "prose",
    **dict.fromkeys(("command", "commands", "setup", "lint_command"), "command"),
    **dict.fromkeys(("tags", "label", "include_labels", "exclude_labels", "optional_label"), "name"),
    **dict.fromkeys(("inputs", "outputs", "if_output", "protected_paths", "id", "task_id", "fallback_task_id"), "name"),
    **dict.fromkeys(("depends_on", "task", "github_issue", "issues", "extra", "order", "fallbacks"), "issues"),
}
# A comment that is the value itself, or its next line.
_IS_VALUE: dict[Holds, str] = {
    "prose": r"#\S",
    "command": r"#[\d!]",
    "name": r"#\w",
    "issues": r"#\d+\b(?!:)",
    "other": "(?!)",
}
# These see a value with the comment after it; \0 stands for the # between them.
_IS_CUT: dict[Holds, re.Pattern[str]] = {
    "prose": re.compile(
        r"\0\S|\b(?:the|an|of|to|with|by|from|leading|trailing) \0|\b(?i:issue|pr|fix|see) \0 \d|"
        r"\S \0 (?:of|signs?|characters?|symbols?|comments|headings|as an? comment)\b|"
        r"\ba \0 (?:to|before|after|at|in)\b"
    ),
    "command": re.compile(r"\S \0\d"),
    "name": re.compile(r"\S \0\d"),
    "issues": re.compile(r"^(?:#?\d+,?|\S+/\S+)\s+\0\d+(?:[, ]+(?:and )?#\d+)*\s*$"),
    "other": re.compile("(?!)"),
}
# Where a key has no other value: "# 11", or the ids in "#build, #test".
_NAMES = re.compile(r"(?:# \d+|#(?!(?i:none|nothing|no|todo|tbd)\b)[\w.-]+)(?:, ?#?[\w.-]+)*\s*")
_COMMENT = re.compile(r"([ \t]*)(#.*)")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`""")


def refuse_losses(root: yaml.Node, lines: Sequence[str]) -> None:
    """Raise a YAML error at the first place where text that was meant as a value would be dropped."""
    seen: set[int] = set()
    anchored: dict[int, yaml.Node] = {}
    waiting: list[tuple[yaml.Node, Holds, yaml.Node | None]] = [(root, "other", None)]
    while waiting:
        node, holds, key = waiting.pop()
        if id(node) in seen:  # an alias, so its anchor is meant
            anchored.pop(id(node), None)
            continue
        seen.add(id(node))
        line, column = node.start_mark.line, node.start_mark.column
        begins = lines[line][column : column + 2] if line < len(lines) else ""
        if begins.startswith("!") and (begins != "!!" or node.tag not in yaml.SafeLoader.yaml_constructors):
            _refuse(line, f"YAML reads a leading ! as a tag, and drops it; {QUOTE}")
        if isinstance(node, yaml.ScalarNode):
            if begins.startswith("&") and holds in ("prose", "command", "name"):
                anchored[id(node)] = node
            _check_scalar(node, holds, key, lines)
            continue
        if holds == "issues" and isinstance(node, yaml.CollectionNode) and node.flow_style:
            _check_brackets(node, lines)
        if isinstance(node, yaml.MappingNode):
            waiting += [(value, _holds(name, node, holds), name) for name, value in reversed(node.value)]
            waiting += [(name, "other", None) for name, _ in node.value if name.tag.startswith("!")]
        else:
            waiting += [(item, holds, None) for item in reversed(node.value)]
    for node in anchored.values():
        _refuse(node.start_mark.line, f"YAML reads a leading & as an anchor, and drops the word; {QUOTE}")


def _holds(key: yaml.Node, section: yaml.MappingNode, outer: Holds) -> Holds:
    """Return what kind of value a key has, given the kind of the section around it."""
    if key.value == "command" and any((k.value, v.value) == ("run_with", "agent") for k, v in section.value):
        return "prose"
    return _HOLDS.get(str(key.value), "issues" if outer == "issues" else "other")


def _check_scalar(node: yaml.ScalarNode, holds: Holds, key: yaml.Node | None, lines: Sequence[str]) -> None:
    if node.style in ("|", ">") or node.end_mark.line >= len(lines):
        return
    number, plain = node.end_mark.line, not node.style
    if key and key.end_mark.line < node.start_mark.line and holds == "prose":
        gap, comment = _comment_at(lines[key.end_mark.line], key.end_mark.column + 1)
        if re.match(_IS_VALUE[holds], comment):
            _refuse_comment(key.end_mark.line, comment, holds)
    gap, comment = _comment_at(lines[number], node.end_mark.column)
    if plain and not node.value:
        if re.match(_IS_VALUE[holds] if key else r"#\S", comment) or (holds == "issues" and _NAMES.fullmatch(comment)):
            _refuse_comment(number, comment, holds)
    elif comment and (plain or holds == "issues"):
        in_quotes = holds in ("prose", "command") and _quote_spans(node.value, comment, holds)
        if in_quotes or _IS_CUT[holds].search(f"{node.value[-200:]}{gap}\0{comment[1:200]}"):
            _refuse_comment(number, comment, holds)
    if plain and key and not comment and number + 1 < len(lines) and holds in ("prose", "issues"):
        gap, comment = _comment_at(lines[number + 1], 0)
        if len(gap) > key.start_mark.column and re.match(_IS_VALUE["issues"], comment):
            _refuse_comment(number + 1, comment, holds)


def _quote_spans(value: str, comment: str, holds: Holds) -> bool:
    """Return whether a quote opens before the # and closes after it. In prose, one inside a word is an apostrophe."""
    left = _QUOTED.sub("", re.sub(r"(?<=\w)'", "", value) if holds == "prose" and " '" not in value else value)
    return any(quote in left and quote in comment for quote in "'\"`")


def _check_brackets(node: yaml.Node, lines: Sequence[str]) -> None:
    for number in range(node.start_mark.line, node.end_mark.line):  # on its last line, a comment is past the bracket
        found = re.search(r"(?:^|[\s\[{,])(#.*)", _QUOTED.sub("", lines[number]))
        if found and re.fullmatch(r"(?:#\d+[\s,]*)+", found[1]):
            _refuse_comment(number, found[1], "issues")


def _comment_at(line: str, column: int) -> tuple[str, str]:
    """Return the blanks and the comment that begin at a column, or two empty strings."""
    found = _COMMENT.match(line, column)
    return (found[1], found[2]) if found else ("", "")


def _refuse_comment(line: int, comment: str, holds: Holds) -> NoReturn:
    cure = "write an issue's number without it, as in 11 or [11, 12]" if holds == "issues" else QUOTE
    cure += ". If it is a comment, move it to the start of a line of its own"
    _refuse(line, f"# starts a comment, so YAML drops {one_line(comment, 40)!r}; {cure}")


def _refuse(line: int, problem: str) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=yaml.Mark("", 0, line, 0, None, 0))
