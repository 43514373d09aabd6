"""A blocker in one repository, and its dependent in another."""

import pytest

from tests.rig.github import GitHubDouble, Ref
from tests.rig.site import Site


@pytest.mark.parametrize("closes", [True, False])
@pytest.mark.parametrize("edge", [{"body": "Blocked by Acme/Lib#1"}, {"blocked_by": [Ref("acme/lib", 1)]}])
def test_the_merge_releases_the_dependent(hub, github, lib, lib_github, edge, closes):
    lib_github.add_issue("Blocker")
    github.add_issue("Dependent", **edge)
    lib.configure(github={"completion": {"close_issue": closes}})
    lib.allow()
    assert lib.drain() == {"1": "READY_FOR_REVIEW"}
    hub.allow()
    assert hub.drain() == {"1": "WAITING_DEPENDENCY"}
    lib_github.merge(2)
    lib.poll()
    hub.poll()
    assert lib_github.issues[1].state == ("closed" if closes else "open")
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}


def test_a_stacked_blocker_must_reach_the_base(hub, github, lib, lib_github):
    lib_github.add_issue("Parent")
    lib_github.add_issue("Blocker", blocked_by=[1])
    github.add_issue("Dependent", body="Blocked by acme/lib#2")
    lib.configure(dependencies={"start": "stacked"})
    lib.allow()
    lib.drain()
    lib_github.merge(lib.tasks()["2"]["pr"])
    lib.poll()
    hub.allow()
    assert lib.status(2) == "COMPLETE"
    assert hub.drain() == {"1": "WAITING_DEPENDENCY"}
    lib_github.merge(lib.tasks()["1"]["pr"])
    lib.poll()
    hub.poll()
    assert hub.drain() == {"1": "READY_FOR_REVIEW"}


def test_a_repository_of_the_same_name_on_another_server_releases_nothing(hub, github, tmp_path):
    github.add_foreign_issue("acme/lib", 1)
    github.add_issue("Dependent", body="Blocked by acme/lib#1")
    with GitHubDouble(tmp_path / "enterprise", "acme/lib") as enterprise:
        enterprise.token = github.token
        enterprise.add_issue("Another issue")
        namesake = Site(tmp_path, enterprise, name="lib")
        namesake.allow()
        namesake.drain()
        enterprise.merge(2)
        namesake.poll()
    hub.allow()
    assert namesake.status(1) == "COMPLETE"
    assert hub.drain() == {"1": "WAITING_DEPENDENCY"}
