"""Accepts the keys of `subsched.yaml` that have only one allowed value, so that files that set them still load.

No code reads these keys, so the settings' models do not have them.
"""

from typing import Any

from pydantic import (
    GetJsonSchemaHandler,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    ValidationError,
    model_serializer,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from subsched_dagster.config.faults import Misfit, in_words, suggest
from subsched_dagster.config.fields import Section, boolean_pattern

Tree = dict[str, Any]
"""Nested sections, as in the file."""

FIXED: Tree = {
    "routing": {
        "strategy": "capacity-aware",
        "provider_capacity": {"preferred": True},
        "local_estimate": {"proactive_switch": False},
    },
    "billing": {"api_fallback": False, "metered_usage": False, "unknown_mode": "disable"},
    "execution": {"pause_running_policy": "continue"},
    "queue": {"priority": {"tie_break": "issue_number_asc"}},
    "isolation": {"runtime": "docker"},
}
# The sections that have no other keys, and so no model.
_WHOLLY_FIXED = ("routing", "billing")
_BOOLEAN = TypeAdapter(bool)


class WithFixedKeys(Section):
    """The top level of the settings. It checks and drops the fixed keys, and puts them in its schema and its output."""

    @model_validator(mode="before")
    @classmethod
    def _drop_fixed_keys(cls, document: Any) -> Any:
        return _without(FIXED, document, []) if isinstance(document, dict) else document

    @model_serializer(mode="wrap")
    def _show_fixed_keys(self, serialize: SerializerFunctionWrapHandler) -> Tree:
        """Add the fixed keys, which scripts may read in the JSON of `subsched config validate`."""
        return _merged(serialize(self), FIXED)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        schema = handler(core_schema)
        _describe(FIXED, schema, handler)
        return schema


def _without(fixed: Tree, section: Tree, location: list[str]) -> Tree:
    """Return a section without its fixed keys, or raise `Misfit` at the first that has another value."""
    kept = {}
    for key, value in section.items():
        here, allowed = [*location, key], fixed.get(key)
        has_model = here[0] not in _WHOLLY_FIXED
        if allowed is None and not has_model:
            raise Misfit(here, f"unknown key; {suggest(str(key), fixed)}")
        if isinstance(allowed, bool | str):
            _check(allowed, value, here)
        elif has_model:  # which checks whatever is left
            kept[key] = _without(allowed, value, here) if allowed and isinstance(value, dict) else value
        elif allowed and isinstance(value, dict):
            _without(allowed, value, here)
        elif value is not None:
            raise Misfit(here, "expected a section of `key: value` lines", value)
    return kept


def _check(allowed: bool | str, value: object, location: list[str]) -> None:
    if value is None or value == allowed:  # a key with nothing after it has its default
        return
    if isinstance(allowed, str):
        raise Misfit(location, f"expected {allowed!r}", value)
    try:
        meant = _BOOLEAN.validate_python(value)
    except ValidationError as error:
        raise Misfit(location, in_words(error.errors()[0]), value) from None
    if meant is not allowed:
        raise Misfit(location, f"only {str(allowed).lower()} is supported", value)


def _merged(tree: Tree, fixed: Tree) -> Tree:
    return tree | {
        key: _merged(tree.get(key, {}), value) if isinstance(value, dict) else value for key, value in fixed.items()
    }


def _describe(fixed: Tree, schema: JsonSchemaValue, handler: GetJsonSchemaHandler) -> None:
    """Add the fixed keys to a section's JSON Schema, so that an editor accepts them."""
    section = schema.get("anyOf", [schema])[0]  # the other option is null
    properties = handler.resolve_ref_schema(section)["properties"]
    for key, value in fixed.items():
        if isinstance(value, dict):
            empty = {"type": ["object", "null"], "additionalProperties": False, "properties": {}}
            _describe(value, properties.setdefault(key, empty), handler)
        else:
            words = [{"type": "string", "pattern": boolean_pattern(value)}] if isinstance(value, bool) else []
            options = [{"const": value}, *words, {"type": "null"}]
            properties[key] = {"anyOf": options, "default": value, "description": "It has only this value."}
