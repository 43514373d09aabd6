"""JSON Schemas for editors. They describe what people type, which is looser than the values that it becomes."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from subsched_dagster.config.fields import boolean_pattern, listed
from subsched_dagster.config.manifest import ManifestTask
from subsched_dagster.config.network import UpstreamProxy

_BOUNDS = {"ge": "minimum", "le": "maximum"}


class _AsTyped(GenerateJsonSchema):
    """Generates a schema that accepts every spelling that the loader accepts."""

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"type": ["boolean", "string"], "pattern": boolean_pattern(True, False)}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": r"^ *[-+]?[\d_]+ *$"}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": r"^ *[\d_.]+ *$"}

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """Accept a number or a boolean as text: an editor reads `1.10` and `true` so, where subsched keeps the text."""
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        found = super().function_before_schema(schema)
        return {"anyOf": [found["items"], found]} if schema["function"]["function"] is listed else found

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Accept null, since a key with nothing after it has its default."""
        found = self.generate_inner(schema["schema"])
        options = [option for option in found.get("anyOf", [found]) if option != {"type": "null"}]
        default = schema.get("default")
        shown = {"default": default} if isinstance(default, str | int | float) else {}
        return {"anyOf": [*options, {"type": "null"}], **shown}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found = super().model_schema(schema)
        if schema["cls"] is ManifestTask:
            found["properties"]["task_id"] = found["properties"]["id"]
            found["oneOf"] = [{"required": [name]} for name in (*found.pop("required"), "task_id")]
        elif schema["cls"] is UpstreamProxy:
            found["type"] = ["object", "string"]
        elif "required" not in found:
            found["type"] = ["object", "null"]
        return found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(model: type[BaseModel]) -> str:
    text = json.dumps({"$schema": _AsTyped.schema_dialect, **model.model_json_schema(schema_generator=_AsTyped)})
    # pydantic leaves a bound that follows a validator under its own name.
    schema = json.loads(text, object_pairs_hook=lambda pairs: {_BOUNDS.get(key, key): value for key, value in pairs})
    return json.dumps(schema, indent=2) + "\n"
