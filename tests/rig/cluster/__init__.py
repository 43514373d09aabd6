"""Fixtures for the two-node cluster that `.ci/cluster up` starts."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.rig.cluster.control import Control
from tests.rig.needs import missing


@pytest.fixture
def cluster(engine, monkeypatch):
    """The cluster, for this test alone, with its network policies enforced."""
    state = Path(os.environ.get("SUBSCHED_TEST_CLUSTER", "/none"))
    if not (state / "env").exists():
        missing("no test cluster: as root, run `.ci/cluster up` and source the file that it names")
    monkeypatch.setenv("KUBECONFIG", str(state / "kubeconfig"))
    with ExitStack() as stack:
        yield Control(state, engine, stack)
