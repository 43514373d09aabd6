"""Describes a value that does not fit its model: its file, line and key, and what would be right."""

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from subsched_dagster.text import one_line

Location = Sequence[str | int]
MAX_REPORTED = 10
# What pydantic adds to a location for a key or a union's member.
_NOT_KEYS = ("[key]", "[ref]", "[condition]", "[line]", "[step]")
# By pydantic's type of error, or else by its first word.
_WORDS = {
    "missing": "this key is required",
    "tuple": "expected a list, such as [a, b]",
    "list": "expected a list, such as [a, b]",
    "model": "expected a section of `key: value` lines",
    "dict": "expected a section of `key: value` lines",
    "invalid_key": "expected a word as the key",
    "too_long": "too many entries; the limit is {max_length:,}, so split the file",
    "too_short": "the list is empty; give at least one entry",
    "string": "expected text; put it in quotes",
    "string_too_long": "longer than the limit of {max_length:,} characters",
    "string_unicode": "holds half of a \\u escape pair, which is no character; remove it",
    "int": "expected a whole number",
    "int_parsing_size": "the number is too long",
    "float": "expected a number, such as 2 or 0.5",
    "finite": "expected a number, such as 2 or 0.5",
    "bool": "expected true or false",
    "path": "expected a path",
    "greater_than": "expected more than {gt:,}",
    "greater_than_equal": "expected {ge:,} or more",
    "less_than_equal": "expected {le:,} or less",
    "literal": "expected {expected}",
    "enum": "expected {expected}",
    "datetime": "expected a time, such as 2030-01-01T06:00:00Z",
    "timezone": "expected a time with its zone, such as 2030-01-01T06:00:00Z",
}
_INSTEAD_OF_TEXT = {
    dict: "expected text, but `: ` or `{` makes this a section; put the whole value in quotes",
    list: "expected text, but `[` or `- ` makes this a list; write one value, in quotes",
    type(None): "this entry is empty; fill it in or remove it, and put a literal null or ~ in quotes",
}


class Misfit(ValueError):
    """An error at one key, raised by a validator that sees the whole section around it."""

    def __init__(self, location: Location, message: str, found: object = None) -> None:
        super().__init__(message)
        self.location = location
        self.found = found  # the value at fault, if the message should quote it


def describe_faults(path: Path, root: yaml.Node | None, model: type[BaseModel], error: ValidationError) -> str:
    """Return a line for each of the first faults. `root` is the file's YAML tree, which knows the line numbers."""
    # A list whose entries are all at fault is also reported as too short.
    faults = [fault for fault in error.errors() if fault["type"] != "too_short" or not fault["input"]]
    return "\n".join(_describe(path, root, model, fault) for fault in faults[:MAX_REPORTED])


def in_words(fault: ErrorDetails) -> str:
    """Say what a value should have been, without its place."""
    kind, facts = fault["type"], fault.get("ctx", {})
    if kind == "value_error":
        return str(facts["error"])
    if kind == "string_type" and type(fault["input"]) in _INSTEAD_OF_TEXT:
        return _INSTEAD_OF_TEXT[type(fault["input"])]
    return _WORDS.get(kind, _WORDS.get(kind.partition("_")[0], "this value cannot be used here")).format_map(facts)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the choice that a mistyped word is nearest to, as a question, or else list the choices."""
    choices = list(choices)
    if close := difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.7):
        return f"did you mean {close[0]}?"
    return f"expected one of {one_line(', '.join(choices), 300)}"


def _describe(path: Path, root: yaml.Node | None, model: type[BaseModel], fault: ErrorDetails) -> str:
    cause = fault.get("ctx", {}).get("error")
    location = [part for part in fault["loc"] if part not in _NOT_KEYS]
    location += cause.location if isinstance(cause, Misfit) else []
    line, holder = _find(root, location)
    if fault["type"] == "extra_forbidden":
        message = "unknown key; " + suggest(str(location[-1]), _keys_at(model, location[:-1]))
        if fault["input"] is None and isinstance(holder, yaml.MappingNode) and holder.flow_style:
            message = "unknown key; inside { } a comma ends a value, so put text that has one in quotes"
    else:
        message = in_words(fault)
        value = cause.found if isinstance(cause, Misfit) else fault["input"]
        if isinstance(value, str | int | float):
            found = repr(value)
            if location[:1] != ["notifications"] and not re.search("://.*@", found[:1000]):  # a URL may be a secret
                message += f" (found {one_line(found, 80)})"
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    return f"{path}:{line}: {one_line(key) or 'top level'}: {message}"


def _keys_at(annotation: Any, location: Location) -> Iterable[str]:
    """Return the keys that are allowed in the section at a location."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return _keys_at(fields[str(location[0])].annotation, location[1:]) if location else fields
    # A list or mapping spends one part of the location; a union or an annotation spends none.
    arguments = get_args(annotation)
    rest = location[1:] if get_origin(annotation) in (tuple, dict) else location
    return [key for argument in arguments for key in _keys_at(argument, rest)]


def _find(node: yaml.Node | None, location: Location) -> tuple[int, yaml.Node | None]:
    """Return a location's line, and the list or section that holds it."""
    line, holder = 0, None
    for part in location:
        holder = node
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            marker = node = node.value[part]
        elif isinstance(node, yaml.MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == part]):
            marker, node = pairs[0]
        else:
            break
        line = marker.start_mark.line
    return line + 1, holder
