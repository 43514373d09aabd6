"""A stage's facts, as the UI shows them."""

from typing import Any

from dagster import MetadataValue

from subsched_dagster.stages.context import Facts, Link, Verbatim
from subsched_dagster.text import fenced, printable


def metadata(facts: Facts) -> dict[str, MetadataValue[Any]]:
    return {name: _value(fact) for name, fact in facts.items() if fact is not None and fact != ""}


def _value(fact: str | int | float) -> MetadataValue[Any]:
    match fact:
        case Link():
            return MetadataValue.url(str(fact))
        case Verbatim() if "\n" in fact:
            return MetadataValue.md(fenced(printable(fact)))
        case str():
            return MetadataValue.text(printable(fact))
        case int():
            return MetadataValue.int(fact)
        case _:
            return MetadataValue.float(fact)
