"""What a program may rely on, as lines. MCP's is in `tests/mcp_server/test_surface.py`."""

import dataclasses
import inspect
import json

from typer.main import get_command

import subsched_dagster
from subsched_dagster.cli.app import app
from subsched_dagster.config.manifest import Manifest
from subsched_dagster.config.settings import Settings

JSON_COMMANDS = ["status", "status --all", "explain 1", "plan", "metrics", "capacity", "projects", "events"]


def interface(hub):
    """`hub` has the recorded store, whose JSON shows the keys."""
    lines = {*_commands(get_command(app), "subsched"), *_python()}
    for name, model in {"settings": Settings, "manifest": Manifest}.items():
        schema = model.model_json_schema()
        lines |= set(_settings(schema, schema["$defs"], f"{name} "))
    manifest = hub.manifest({"id": "a", "outputs": ["f"]}, {"id": "b", "inputs": ["f"], "depends_on": [7]})
    lines |= set(_keys(json.loads(hub.cli("plan", "--manifest", manifest, "--json").out), "json plan: "))
    for command in JSON_COMMANDS:
        for document in _documents(hub.cli(*command.split(), "--json").out):
            lines |= set(_keys(document, f"json {command}: "))
    return lines


def _commands(command, words):
    yield words
    for each in command.params:
        if each.param_type_name == "option":
            yield from (f"{words} {flag}" for flag in (*each.opts, *each.secondary_opts))
    for name, below in getattr(command, "commands", {}).items():
        yield from _commands(below, f"{words} {name}")


def _python():
    for name in subsched_dagster.__all__:
        thing = getattr(subsched_dagster, name)
        fields = [each.name for each in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        yield f"python {name}"
        yield from (f"python {name}.{field}" for field in getattr(thing, "model_fields", fields))
    for name, method in inspect.getmembers(subsched_dagster.Scheduler, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            for place, each in enumerate(inspect.signature(method).parameters.values()):
                yield f"python Scheduler.{name} {'*' if each.kind is each.KEYWORD_ONLY else place} {each.name}"


def _settings(schema, definitions, path):
    if "$ref" in schema:
        yield from _settings(definitions[schema["$ref"].rpartition("/")[2]], definitions, path)
    for name, below in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _settings(below, definitions, f"{path}.{name}")
    yield from (f"{path} = {choice}" for choice in schema.get("enum", ()))
    for below in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(below, dict):
            yield from _settings(below, definitions, path)


def _documents(text):
    """One, or one a line."""
    return map(json.loads, [text] if text.startswith(("{\n", "[")) else text.splitlines())


def _keys(value, path):
    if isinstance(value, list):
        for each in value:
            yield from _keys(each, path)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield f"{path}.{name}"
            yield from _keys(each, f"{path}.{name}")
