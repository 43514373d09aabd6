"""Names what a person typed that made YAML fail, and how to write it."""

import re
from collections.abc import Sequence

import yaml

QUOTE = "put the whole value in quotes"
_BEFORE_VALUE = r" *(?:- +)*(?:[\w.-]+: +)?"
_VALUE = re.compile(_BEFORE_VALUE + r"(.*)")
_COMMENTED_BRACKET = re.compile(_BEFORE_VALUE + r"""[\[{](?:(?:[^#"']|"[^"]*"|'[^']*')*[\[{,: ])?#\S.*[\]}]""")
_MARKERS = {"*": "an alias", "&": "an anchor", "!": "a tag", "|": "a block of lines", ">": "a block of lines"}
# By a part of the parser's message.
_CAUSES = {
    "single document": "a second document begins here; remove the `---`, and keep one",
    "escape": "inside double quotes a backslash starts an escape; use single quotes, or write \\\\",
    "hexdecimal": "inside double quotes a backslash starts an escape; use single quotes, or write \\\\",
    "quoted scalar": "a quote that is never closed",
    "simple key": "expected `key: value`, with a space after the colon; indent a line that continues a value",
    "unhashable": f"YAML reads {{ as the start of a section; {QUOTE}",
    "for merging": "`<<` needs an alias of a section, such as <<: *defaults",
    "duplicate anchor": f"this &anchor is defined twice; rename it, or if it is text, {QUOTE}",
    "tab character": "indented with a tab; YAML needs spaces",
    "directive": f"a line cannot begin with %; {QUOTE}",
}


def yaml_fault(error: yaml.MarkedYAMLError, lines: Sequence[str]) -> tuple[int, str]:
    """Return the line, counted from 1, and the cause in a user's words."""
    lines = [*lines, ""]  # the parser may stop past the end
    stop = error.problem_mark.line if error.problem_mark else 0
    if type(error) is yaml.MarkedYAMLError:  # one of ours
        return stop + 1, str(error.problem)
    said = f"{error.context} {error.problem}"
    begun = error.context_mark.line if error.context_mark else stop
    if "flow" in said:
        for number in range(stop, -1, -1):
            if _COMMENTED_BRACKET.match(lines[number][:1000]):
                cure = 'write an issue without it, as in [1, 2], and other text in quotes, as in ["#a"]'
                return number + 1, f"# starts a comment, which hides the rest of the list; {cure}"
    number = begun if "scanning" in said or "expected ','" in said else stop
    return _pasted(lines, number) or (number + 1, _cause(said, lines, number, error))


def _pasted(lines: Sequence[str], number: int) -> tuple[int, str] | None:
    """Return the line and the cause if the fault came with pasted text: a tab, a fence, an odd space or a conflict."""
    if re.match(r" *\t", lines[number]):
        return number + 1, "indented with a tab; YAML needs spaces"
    if lines[number].startswith("```"):
        return number + 1, "a Markdown fence; remove this line"
    for near in range(max(0, number - 1), number + 1):
        if "\xa0" in lines[near]:
            return near + 1, "a non-breaking space, as a web page pastes it; type an ordinary one"
        if lines[near].startswith(("<<<<<<<", "=======", ">>>>>>>")):
            return near + 1, "a marker of a merge conflict; finish the merge"
    return None


def _cause(said: str, lines: Sequence[str], number: int, error: yaml.MarkedYAMLError) -> str:
    if cause := next((words for part, words in _CAUSES.items() if part in said), None):
        return cause
    line, column = lines[number], error.problem_mark.column if error.problem_mark else 0
    value = _VALUE.sub(r"\1", line, count=1)
    start, first = len(line) - len(value), value[:1]
    if "alias" in said:
        return f'YAML reads a leading * as an alias, and no &anchor has this name; {QUOTE}, as in "*.py"'
    if "expected ','" in said:
        return f"a [ or {{ is not closed, or a comma is missing inside it; if it is text, {QUOTE}"
    if column >= start:
        if first in _MARKERS:
            return f"YAML reads a leading {first} as {_MARKERS[first]}; {QUOTE}"
        if first in ("'", '"'):
            return f"the value ends at its second {first}, and more follows; {QUOTE} of the other kind"
        if "mapping values" in said and start > len(line) - len(line.lstrip()):
            return f"a colon before a space or the line's end starts a section; {QUOTE}, or if it is a key, indent less"
        if "cannot start any token" in said and (character := line[column : column + 1]):
            return f"a value cannot begin with {character!r}; {QUOTE}"
        if first and first in "[{" and "flow" not in said:
            return f"YAML reads a leading {first} as a list or a section, and more follows its end; {QUOTE}"
        if first and first in "-?,]}=<":
            return f"a value cannot begin with {first!r}; {QUOTE}, or start a list on the next line"
    if "flow" in said:
        return "a [ or { here or above is not closed, or an entry inside it is missing"
    if "mapping values" in said:
        return "this key is indented too far, or the line above lacks its colon or the space after it"
    if number and re.search(r"\S #\S", lines[number - 1]):
        return f"the # on the line above starts a comment, which ends the value; {QUOTE}"
    return "does not line up with the lines above; check its indentation, and its `- ` or `key: `"
