"""The names of one project's definitions."""

from dataclasses import dataclass

from dagster import AssetKey, DynamicPartitionsDefinition

from subsched_dagster.core.task import Stage


@dataclass(frozen=True)
class Names:
    project: str

    def asset(self, stage: Stage) -> AssetKey:
        return AssetKey([self.project, stage.value])

    def of(self, thing: str) -> str:
        # A project's name never has two underscores in a row, so no two projects can share a name.
        return f"{self.project}__{thing}"

    @property
    def partition_set(self) -> str:
        return self.of("tasks")

    @property
    def partitions(self) -> DynamicPartitionsDefinition:
        return DynamicPartitionsDefinition(name=self.partition_set)
