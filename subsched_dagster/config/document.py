"""Reads a YAML or JSON file into a model, and words each fault as file, line, key and what would be right."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from subsched_dagster.errors import InvalidInput
from subsched_dagster.text import one_line

Model = TypeVar("Model", bound=BaseModel)
Location = Sequence[str | int]
MAX_DEPTH = 30
MAX_REPORTED = 10
_NOT_KEYS = ("[key]", "[ref]", "[condition]")  # what pydantic adds to a location for a key or a union's member


class Misfit(ValueError):
    """Raised by a validator that sees a whole section, to point at one key inside it."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(message)
        self.location = location


class _TextLoader(yaml.CSafeLoader):
    """Leaves scalars as typed, so that `no`, `1.10` and `010` mean what the field expects."""

    yaml_implicit_resolvers: ClassVar[dict[str, list[Any]]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in lines:
                    problem = f"{key.value}: duplicate key, first on line {lines[key.value]}; keep one of them"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                lines[key.value] = key.start_mark.line + 1
        return super().construct_mapping(node, deep)


def load(path: Path, model: type[Model], max_bytes: int, *, is_json: bool = False) -> Model:
    return parse(path, _read(path, max_bytes), model, is_json=is_json)


def parse(path: Path, text: str, model: type[Model], context: object = None, *, is_json: bool = False) -> Model:
    is_json = is_json or path.suffix.lower() == ".json"
    try:
        return model.model_validate(_parse_json(path, text) if is_json else _parse_yaml(path, text), context=context)
    except ValidationError as error:
        root = None
        with suppress(yaml.YAMLError):  # JSON is nearly always YAML too, which knows the lines
            if error.errors()[0]["type"] != "too_long":  # no line would help, and finding one is slow
                root = yaml.compose(text.replace("\t", " ") if is_json else text, _TextLoader)
        faults = [_describe(path, root, model, fault) for fault in error.errors()[:MAX_REPORTED]]
        raise InvalidInput("\n".join(faults)) from None


def _read(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise InvalidInput(f"{path}: larger than the limit of {max_bytes >> 20} MiB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"{path}:{line}: not UTF-8; save the file as UTF-8") from None


def _parse_json(path: Path, text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            _parse_yaml(path, text.replace("\t", " "))  # names the key and its line
            raise InvalidInput(f"{path}: an object has a duplicate key; keep one of them")
        return mapping

    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"{path}:{error.lineno}: not valid JSON: {error.msg} at column {error.colno}") from None
    except (RecursionError, ValueError):
        raise InvalidInput(f"{path}: nested too deeply, or holds a number that is too long") from None


def _parse_yaml(path: Path, text: str) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, _TextLoader):  # libyaml's composer would overflow the C stack
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise InvalidInput(f"{path}: nested more than {MAX_DEPTH} levels deep")
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.splitlines()[number : number + 1])
        problem = " ".join(filter(None, [error.problem, error.context]))
        if re.match(r" *\t", line):
            problem = "indented with a tab; YAML needs spaces"
        elif line.startswith("```"):
            problem = "a Markdown fence; remove this line"
        elif blanks := [
            n for n, each in enumerate(text.splitlines()[: number + 1]) if "\xa0" in each and n >= number - 1
        ]:
            number, problem = blanks[0], "a non-breaking space, as a web page pastes it; type an ordinary one"
        raise InvalidInput(f"{path}:{number + 1}: {problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InvalidInput(f"{path}: not valid YAML: {one_line(str(error))}") from None


def _describe(path: Path, root: yaml.Node | None, model: type[BaseModel], fault: ErrorDetails) -> str:
    cause = fault.get("ctx", {}).get("error")
    location = [part for part in fault["loc"] if part not in _NOT_KEYS]
    location += cause.location if isinstance(cause, Misfit) else []
    match fault["type"]:
        case "extra_forbidden":
            message = "unknown key; " + suggest(str(location[-1]), _keys_at(model, location[:-1]))
        case "missing":
            message = "this key is required"
        case "tuple_type" | "list_type":
            message = "expected a list, such as [a, b]"
        case "model_type" | "dict_type":
            message = "expected a section of `key: value` lines"
        case _:
            message = str(cause) if cause else fault["msg"].replace("Input should be", "expected")
    if isinstance(fault["input"], str | int | float) and fault["type"] != "extra_forbidden":
        found = repr(fault["input"])
        if location[:1] != ["notifications"] and not re.search("://.*@", found[:1000]):  # a URL may be a secret
            message += f" (found {one_line(found, 80)})"
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    return f"{path}:{_line_of(root, location)}: {key or 'top level'}: {message}"


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if close := difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.7):
        return f"did you mean {close[0]}?"
    return f"expected one of {one_line(', '.join(choices), 300)}"


def _keys_at(annotation: Any, location: Location) -> Iterable[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return _keys_at(fields[str(location[0])].annotation, location[1:]) if location else fields
    # A list or mapping spends one part of the location; a union or an annotation spends none.
    arguments = get_args(annotation)
    rest = location[1:] if get_origin(annotation) in (tuple, dict) else location
    return [key for argument in arguments for key in _keys_at(argument, rest)]


def _line_of(node: yaml.Node | None, location: Location) -> int:
    line = 0
    for part in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            marker = node = node.value[part]
        elif isinstance(node, yaml.MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == part]):
            marker, node = pairs[0]
        else:
            break
        line = marker.start_mark.line
    return line + 1
