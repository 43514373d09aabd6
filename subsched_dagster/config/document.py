"""Reads a YAML or JSON file into a model, and refuses each fault with its file, line and cause."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from subsched_dagster.config.faults import describe_faults
from subsched_dagster.config.json_text import parse_json
from subsched_dagster.config.yaml_text import TextLoader, parse_yaml
from subsched_dagster.errors import InvalidInput

Model = TypeVar("Model", bound=BaseModel)


def load(path: Path, model: type[Model], max_bytes: int, *, is_json: bool = False) -> Model:
    """Read a file of at most `max_bytes` into a model."""
    return parse(path, _read(path, max_bytes), model, is_json=is_json)


def parse(path: Path, text: str, model: type[Model], context: object = None, *, is_json: bool = False) -> Model:
    """Read text into a model. `path` names it in errors, and `context` is passed to the model's validators."""
    is_json = is_json or path.suffix.lower() == ".json"
    try:
        return model.model_validate(parse_json(path, text) if is_json else parse_yaml(path, text), context=context)
    except ValidationError as error:
        root = None
        with suppress(yaml.YAMLError):  # JSON is nearly always YAML too, which knows the lines
            if error.errors()[0]["type"] != "too_long":  # no line would help, and finding one is slow
                root = yaml.compose(text.replace("\t", " ") if is_json else text, TextLoader)
        raise InvalidInput(describe_faults(path, root, model, error)) from None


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
