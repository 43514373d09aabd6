"""A short run of `benchmarks/chaos.py`, and the proof that each of its checks can fail."""

import subprocess
import sys

import pytest

from benchmarks import chaos_checks
from benchmarks.chaos import Chaos
from subsched_dagster.lifecycle.moves import Move
from subsched_dagster.lifecycle.stages import Stage
from tests.rig.gitea import GiteaRepository, GiteaServer
from tests.rig.needs import missing
from tests.rig.site import STANDARD, Site


@pytest.fixture(autouse=True)
def _on_linux():
    if sys.platform != "linux":
        missing("the chaos benchmark reads /proc")


def test_a_backlog_gets_through_seeded_kills(hub):
    report = Chaos(hub, seed=10231, kills=5, gap=1, backlog=2).run()
    assert report["victims"].keys() == {"cli", "supervisor", "busy worker", "agent", "delivering worker"}
    assert report["commits"] >= 6
    assert not any(report["violations"].values()), report


def test_a_backlog_gets_through_kills_of_a_real_gitea(tmp_path, monkeypatch):
    with GiteaServer() as server, GiteaRepository(server, tmp_path / "gitea") as gitea, Site(tmp_path, gitea) as site:
        monkeypatch.setenv("GITEA_TOKEN", gitea.token)
        chaos = Chaos(site, seed=1, kills=0, gap=1, backlog=2)
        chaos.ahead = ["writing server", "server"]
        report = chaos.run()
    assert report["kills"] == 2
    assert not any(report["violations"].values()), report


def test_each_check_notices_its_fault(hub, github):
    def failing():
        return [name for name, found in chaos_checks.violations(hub).items() if found]

    agent = ["sh", "-c", chaos_checks.AGENT, "chaos-agent", f"{hub.folder}/", "0"]
    hub.configure(agents={"scripted": {"command": agent}})
    github.add_issue("A task")
    hub.allow()
    hub.launch(1, *STANDARD)
    github.merge(2)
    hub.poll()
    assert failing() == []

    github.commit("main", {"work-1.txt": "overwritten"})
    assert failing() == ["lost commits"]
    github.commit("subsched/issue-1", {"more.txt": "more"})
    github.add_pull("subsched/issue-1", "Again")
    assert failing()[1:] == ["duplicate pull requests"]
    subprocess.run(["flock", ".", *agent], cwd=hub.project.workspace("1").path, env={"SUBSCHED_TASK": "1"}, check=True)
    assert failing()[2:] == ["second writers"]
    with hub.project.store.write() as ledger:
        ledger.apply(Move(ledger.task("app", "1").but(stage=Stage.IMPLEMENTATION), "updated", "sent back"))
    assert failing()[3:] == ["stranded tasks"]
    hub.launch(1, Stage.IMPLEMENTATION)
    assert failing()[4:] == ["finished stages run again"]
    with subprocess.Popen(["sh", "-c", "echo; read -r _"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as leftover:
        leftover.stdout.readline()
        assert failing()[5:] == ["leftover processes and containers"]
