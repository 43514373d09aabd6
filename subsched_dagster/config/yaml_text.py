"""Parses YAML with its scalars as typed, and refuses it where it would drop some of the text."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from subsched_dagster.config.yaml_losses import refuse_losses
from subsched_dagster.config.yaml_syntax import yaml_fault
from subsched_dagster.errors import InvalidInput

MAX_DEPTH = 30
_LINE_END = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # as YAML counts lines


class TextLoader(yaml.CSafeLoader):
    """A YAML loader that leaves scalars as text, so that `no`, `1.10` and `010` mean what the field expects."""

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


def parse_yaml(path: Path, text: str) -> Any:
    lines = _LINE_END.split(text)
    try:
        depth = 0
        for event in yaml.parse(text, TextLoader):  # libyaml's composer would overflow the C stack
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise InvalidInput(f"{path}: nested more than {MAX_DEPTH} levels deep")
        loader = TextLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        if re.search("[#!&]", text):
            refuse_losses(root, lines)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line, cause = yaml_fault(error, lines)
        raise InvalidInput(f"{path}:{line}: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        cause = f"a control character (U+{error.character:04X}); remove it, and save the file as UTF-8"
        raise InvalidInput(f"{path}:{line}: {cause}") from None
    except (ValueError, KeyError, AttributeError, TypeError):  # what PyYAML raises for `!!int x` and the like
        raise InvalidInput(f"{path}: a value does not fit the !! tag before it; remove the tag") from None
