"""Labelled issues in, verified pull requests out. docs/python.md describes the names here."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = [
    "Event",
    "ExecutionResult",
    "ExecutionState",
    "InvalidInput",
    "Scheduler",
    "SubschedComponent",
    "SubschedError",
    "WavePlan",
]
if find_spec("dagster_k8s"):  # or `import *` would need the extra
    __all__ += ["HardenedK8sRunLauncher"]

if TYPE_CHECKING:
    from subsched_dagster.api import (
        Event,
        ExecutionResult,
        ExecutionState,
        InvalidInput,
        Scheduler,
        SubschedError,
        WavePlan,
    )
    from subsched_dagster.defs.component import SubschedComponent
    from subsched_dagster.runtime.k8s_launcher import HardenedK8sRunLauncher
else:

    def __getattr__(name: str) -> object:
        """On first use, because every command and worker imports this package."""
        if name == "HardenedK8sRunLauncher":
            if name not in __all__:
                raise ImportError(f"{name} needs the `kubernetes` extra; install subsched with it")
            from subsched_dagster.runtime.k8s_launcher import HardenedK8sRunLauncher

            return HardenedK8sRunLauncher
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "SubschedComponent":  # like the launcher, it needs Dagster
            from subsched_dagster.defs.component import SubschedComponent

            return SubschedComponent
        from subsched_dagster import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
