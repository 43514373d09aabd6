"""The names of one project's definitions."""

import re
from dataclasses import dataclass

from anyascii import anyascii
from dagster import AssetKey, DynamicPartitionsDefinition

from subsched_dagster.lifecycle.stages import Stage

_SHOWN_LENGTH = 18
"""Zoomed out, the graph cuts a longer name, and may take part of the key. The description has the whole title."""


@dataclass(frozen=True)
class Names:
    project: str

    def asset(self, stage: Stage) -> AssetKey:
        return AssetKey([self.project, stage.value])

    @property
    def competition(self) -> AssetKey:
        return AssetKey([self.project, "competition"])

    def node(self, key: str, title: str) -> AssetKey:
        """Return the asset key of a task in the backlog.

        The middle part makes it unique, and the lineage view shows the last. A key of two parts would name a stage.
        Dagster takes only ASCII here, so a title in another script is transliterated.
        """
        escaped = re.sub("[^A-Za-z0-9]", lambda found: f"_{ord(found[0]):02x}", key)
        words = "" if title == key else "_".join(re.findall("[a-z0-9]+", anyascii(title[:200]).lower()))
        label = key + f"_{words}"[: max(_SHOWN_LENGTH - len(key), 0)].rstrip("_")
        return AssetKey([self.project, f"task_{escaped}", label])

    def of(self, thing: str) -> str:
        """Return the name of one of the project's jobs, ops, sensors or groups."""
        # A project's name never has two underscores in a row, so no two projects can share a name.
        return f"{self.project}__{thing}"

    @property
    def partition_set(self) -> str:
        return self.of("tasks")

    @property
    def partitions(self) -> DynamicPartitionsDefinition:
        return DynamicPartitionsDefinition(name=self.partition_set)
