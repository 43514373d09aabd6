"""Marks each test with a tier, which follows from the fixtures that it uses. `-m TIER` selects one."""

import os

import pytest

TIERS = {
    "cluster": ({"cluster"}, "runs pods on the test cluster"),
    "engine": ({"engine"}, "runs containers on the test engine"),
    "daemon": ({"daemon"}, "starts Dagster's daemon"),
    "rig": (
        {"site", "github", "gitea_server", "forge", "postgres", "either_database", "page", "board"},
        "uses repositories, a store or a server",
    ),
    "quick": (set(), "uses none of those"),
}
"""The slowest first, each with the fixtures that put a test in it."""


def tier_of(item):
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None  # it names a fixture
    return next((tier for tier, (fixtures, _) in TIERS.items() if fixtures & {*item.fixturenames, backend}), "quick")


def pytest_configure(config):
    for tier, (_, meaning) in TIERS.items():
        config.addinivalue_line("markers", f"{tier}: {meaning}")


def pytest_collectstart(collector):
    if isinstance(collector, pytest.Directory) and collector.name == "daemon":
        collector.add_marker(pytest.mark.usefixtures("daemon"))


@pytest.hookimpl(tryfirst=True)  # before `-m` and xdist read the marks
def pytest_collection_modifyitems(items):
    # The slowest start first, so that no worker is left with a long test at the end.
    items.sort(key=lambda item: list(TIERS).index(tier_of(item)))
    for item in items:
        item.add_marker(tier := tier_of(item))
        if tier in ("engine", "cluster"):  # there is one engine, so its tests share a worker and leave the others free
            item.add_marker(pytest.mark.xdist_group("engine"))


@pytest.fixture
def daemon(pytestconfig):
    """Declares that a test starts Dagster's daemon, as all in `tests/daemon/` do. A plain `make test` skips those."""
    named = pytestconfig.args_source is pytest.Config.ArgsSource.ARGS
    chosen = named or pytestconfig.option.markexpr or pytestconfig.option.keyword
    if not (chosen or os.environ.get("SUBSCHED_TEST_ENGINE") or os.environ.get("SUBSCHED_TEST_STRICT") == "1"):
        pytest.skip('it starts the daemon, which is slow: run `make test ARGS="-m daemon"`')
