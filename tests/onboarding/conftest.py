import os

import pytest


@pytest.fixture
def fresh(site, monkeypatch):
    """A checkout whose operator has no mirror for pip."""
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    return site
