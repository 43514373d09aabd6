"""Converts what a stage reports into the metadata that the UI shows."""

from typing import Any

from dagster import MetadataValue, TableRecord

from subsched_dagster.stages.context import Facts, Link, Table, Verbatim
from subsched_dagster.text import fenced, printable


def metadata(facts: Facts) -> dict[str, MetadataValue[Any]]:
    return {name: _value(fact) for name, fact in facts.items() if fact is not None and fact != ""}


def _value(fact: str | int | float | Table) -> MetadataValue[Any]:
    match fact:
        case Table():
            return MetadataValue.table(
                [TableRecord({name: printable(cell) for name, cell in row.items()}) for row in fact.rows]
            )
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
