"""Parses JSON with its numbers as typed, and names the cause when it is not JSON."""

import json
import re
from pathlib import Path
from typing import Any, Self

from subsched_dagster.config.yaml_text import parse_yaml
from subsched_dagster.errors import InvalidInput

# By how the parser's message begins, and what stands where it stopped. The first that fits wins.
_CAUSES = (
    ("Invalid control", "", "a line break or tab inside quotes; close the quote, or write \\n or \\t"),
    ("Invalid \\", "", "a backslash that starts no escape; write \\\\ for a backslash"),
    ("Unterminated", "", "a quote that is never closed; the file may be cut short"),
    ("", r"//|/\*|#", "a comment, which JSON does not allow; remove it"),
    ("", "```", "a Markdown fence; remove this line"),
    ("", "['\u2018\u2019\u201c\u201d]", 'a single or curly quote; JSON needs straight double quotes (")'),
    ("", "[\xa0\u200b\ufeff]", "a non-breaking or invisible space, as a web page pastes it; remove it"),
    ("", "[\0\x1b]", "a control character; save the file as plain UTF-8, without colours"),
    ("", r"\Z", "the file ends before its brackets are closed; it may be cut short"),
    ("Extra data", "", "more follows the end of the document; keep one list or object, with nothing around it"),
    ("Expecting value", r"(?:True|False|None)\b", "Python's True, False or None; write true, false or null"),
    ("Expecting property", r"\w", "a key without quotes; put it in double quotes"),
    ("Expecting ':'", "", "a colon is missing after the key"),
    ("Expecting ','", r"[\]}]", "a closing bracket that does not match the open one"),
    ("Expecting ','", r"[\d.]", "a number that JSON does not allow, such as 010 or 1.2.3; put it in double quotes"),
    ("Expecting ','", "", 'a comma is missing before this, or a quote inside text is not written as \\"'),
    ("", r"[,\]}]", "a value is missing, or a comma is doubled"),
    ("", "", "text without quotes; put it in double quotes, or if this is a YAML manifest, name it .yaml"),
)


class _TypedNumber(float):
    """A number that keeps its spelling, so that 1.10 stays 1.10 where a field takes text."""

    typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number.typed = typed
        return number

    def __repr__(self) -> str:
        return self.typed


def parse_json(path: Path, text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            parse_yaml(path, re.sub(r"\t|\\u[dD]", " ", text))  # names the key and its line, but takes no such escape
            raise InvalidInput(f"{path}: an object has a duplicate key; keep one of them")
        return mapping

    if not text.strip():
        raise InvalidInput(f"{path}: the file is empty; if a command wrote it, see whether that failed")
    try:
        return json.loads(text, object_pairs_hook=unique, parse_float=_TypedNumber, parse_constant=_TypedNumber)
    except json.JSONDecodeError as error:
        line, column, cause = json_fault(error)
        raise InvalidInput(f"{path}:{line}: not valid JSON at column {column}: {cause}") from None
    except (RecursionError, ValueError):
        raise InvalidInput(f"{path}: nested too deeply, or holds a number that is too long") from None


def json_fault(error: json.JSONDecodeError) -> tuple[int, int, str]:
    """Return the line, the column and the cause in a user's words."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    # Python 3.13 stops at a trailing comma, and earlier ones at the bracket after it.
    if error.msg.startswith("Expecting") and before.endswith(",") and rest.startswith(("]", "}")):
        error = json.JSONDecodeError("Illegal trailing comma", error.doc, len(before) - 1)
    if "trailing comma" in error.msg:
        return error.lineno, error.colno, "a trailing comma, which JSON does not allow; remove it"
    cause = next(words for start, found, words in _CAUSES if error.msg.startswith(start) and re.match(found, rest))
    return error.lineno, error.colno, cause
