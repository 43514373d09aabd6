"""Removes the sandboxes that a killed process has left. Only a caller pays for importing a backend's client."""

from subsched_dagster.home import Home
from subsched_dagster.sandbox.kubernetes.cluster import Cluster


def reap(home: Home, owner: str | None) -> None:
    """Remove one owner's sandboxes, or all of the home's. This reads no settings, as they may have become invalid."""
    if cluster := Cluster.find():
        from subsched_dagster.sandbox.kubernetes import pods

        pods.reap(cluster, owner)
    else:
        from subsched_dagster.sandbox import container

        container.reap(home, owner)
