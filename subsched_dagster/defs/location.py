"""The defaults of subsched's own code locations. A team's location, with the component in it, keeps the team's."""

from dagster import Definitions, InMemoryIOManager, in_process_executor

from subsched_dagster.defs.resources import RESOURCE_KEY, SubschedResource


def location_defaults(subsched: SubschedResource) -> Definitions:
    # No step hands a value on. Dagster's own IO manager gives each asset job's form a field that takes `{env: NAME}`.
    unused = InMemoryIOManager()  # type: ignore[no-untyped-call]
    return Definitions(executor=in_process_executor, resources={"io_manager": unused, RESOURCE_KEY: subsched})
