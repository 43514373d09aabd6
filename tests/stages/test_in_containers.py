import os
import subprocess

import pytest

from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.runtime import worker_image
from tests.rig.model import bash, text
from tests.rig.site import CLAUDE_TOKEN, WRITE_A_FILE, git

PLANTS = {
    "hook": "mkdir -p .git/hooks; cp payload .git/hooks/post-index-change; touch README.md",
    "fsmonitor": "git config core.fsmonitor ./payload",
    "filter": "echo '* filter=x' > .gitattributes; git config filter.x.clean './payload; cat'; touch README.md",
    "pointer": "mv .git .ai/git; echo 'gitdir: .ai/git' > .git; git config core.fsmonitor ./payload",
    "nested": "git init -q sub; cp payload sub; git -C sub add .;"
    "git -C sub -c user.name=a -c user.email=b commit -qm x;"
    "git add sub; git commit -qm Nested; git -C sub config core.fsmonitor ./payload",
}


@pytest.mark.parametrize("plant", PLANTS)
def test_t3_nothing_that_the_sandbox_plants_runs_on_the_host(contained, plant):
    marker = contained.scratch / "ran-on-the-host"
    payload = f"printf '#!/bin/sh\\ntouch {marker} 2>/dev/null; true' > payload; chmod +x payload"
    contained.contained_agent(f"{payload}; {PLANTS[plant]}; true")
    contained.allow_tasks("a")
    contained.drain()
    if contained.status("a") == "COMPLETE":
        git(contained.cli("checkout", "a").out.strip(), "status")
    else:
        assert plant == "pointer"
        assert contained.status("a") == "NEEDS_HUMAN"
    assert not marker.exists()
    (workspace,) = contained.project.folder.glob("workspaces/a/1*")
    subprocess.run(["git", "-C", workspace, "add", "README.md"], capture_output=True)  # the control
    subprocess.run(["git", "-C", workspace, "status"], capture_output=True)
    assert marker.exists()


@pytest.mark.parametrize(
    "plant",
    [
        "ln -sf {outside}/a.md .ai/handoffs/a.md; ln -sf {outside}/a.md .ai/tasks/a.md",
        "rm -r .ai/handoffs .ai/tasks; for n in handoffs tasks checkpoints; do ln -s {outside} .ai/$n; done",
        "rm -r .ai; ln -s {outside} .ai; ln -s {outside} /cache/installed",
        "mkfifo .ai/handoffs/a.md",
    ],
)
def test_t3_no_link_is_followed(contained, plant):
    (outside := contained.scratch / "outside").mkdir()
    (outside / "a.md").write_text("the operator's secret")
    second_call = "cat > prompt.txt"
    contained.contained_agent(
        f"if [ -e once ]; then {second_call}; else touch once; {plant.format(outside=outside)}; exit 1; fi"
    )
    contained.configure(handoff={"continuous": False}, verification={"setup": "true"})
    contained.allow_tasks("a")
    assert contained.drain() == {"a": "COMPLETE"}
    assert "Implement one task" in contained.delivered("prompt.txt")
    assert "secret" not in contained.delivered("prompt.txt")
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"a.md": "the operator's secret"}


AS_THE_OPERATOR = """
import pathlib, sys
from subsched_dagster.home import Home
from subsched_dagster.operations.projects import open_project
from subsched_dagster.lifecycle.stages import STAGES
from subsched_dagster.stages.runner.running import Pass, run_stage
project = open_project(Home.locate(), pathlib.Path(sys.argv[1]))
stages = [stage for stage in STAGES if stage in ("implementation", "verification", "pull_request")]
for stage in stages:
    run_stage(project, stage, Pass("run", "a", stages, print))
"""


def test_t5_an_operator_who_is_not_root_owns_and_removes_what_the_sandbox_left(contained, engine, tmp_path):
    lock_up = (
        "for d in . /cache; do mkdir -p $d/.venv/in; touch $d/.venv/in/f; chmod 0 $d/.venv/in; chmod 500 $d/.venv; done"
    )
    contained.contained_agent(f"{lock_up}; id -u > uid.txt")
    contained.configure(verification={"commands": [f"sh -c '{lock_up}'"]})
    contained.allow_tasks("a")
    subprocess.run(["chown", "-R", "4321:4321", tmp_path], check=True)
    socket = worker_image.engine_socket()
    engine.client.containers.run(
        worker_image.find(engine.client),
        ["python", "-c", AS_THE_OPERATOR, str(contained.root)],
        user="4321:4321",
        group_add=[socket.stat().st_gid],
        volumes=[f"{tmp_path}:{tmp_path}", f"{socket}:/var/run/docker.sock"],
        environment={"SUBSCHED_HOME": str(contained.home.path)},
        network_mode="none",
        remove=True,
    )
    tasks = contained.home.project("app") / "workspaces/a"
    assert [path.name for path in tasks.iterdir()] == ["1"]
    assert {path.lstat().st_uid for path in tasks.rglob("*")} == {4321}
    subprocess.run(["chown", "-R", str(os.getuid()), tmp_path], check=True)
    assert contained.delivered("uid.txt") == "4321"


def test_only_setup_and_agents_have_a_network_and_a_refused_host_is_logged(contained, engine):
    engine.serve_https("allowed.test", "other.test")
    contained.commit({"get.py": "import sys, urllib.request as r\nr.urlopen(f'https://{sys.argv[1]}.test', timeout=5)"})
    contained.contained_agent(f"python get.py other; python get.py allowed && {WRITE_A_FILE}")
    contained.configure(
        verification={"setup": "python get.py allowed", "commands": ["sh -c '! python get.py allowed'"]},
        isolation={"allow_hosts": ["allowed.test"]},
    )
    contained.allow_tasks("a")
    assert contained.drain() == {"a": "COMPLETE"}
    assert "The proxy refused other.test: it is not in isolation.allow_hosts." in contained.log


def test_a_cache_is_one_tasks_own_and_the_agents_is_not_the_gates(contained):
    contained.contained_agent(
        'ls "$XDG_CACHE_HOME" > "saw-$SUBSCHED_TASK"; mkdir -p "$XDG_CACHE_HOME"; touch "$XDG_CACHE_HOME/poison";'
        "[ -e once-$SUBSCHED_TASK ] || { touch once-$SUBSCHED_TASK; [ $SUBSCHED_TASK = b ]; }"
    )
    contained.configure(verification={"commands": ["test ! -e /cache/downloads/poison"]})
    contained.allow_tasks("a", "b")
    contained.launch("a", Stage.IMPLEMENTATION)
    contained.launch("b", Stage.IMPLEMENTATION)
    assert contained.drain() == {"a": "COMPLETE", "b": "COMPLETE"}
    assert contained.delivered("saw-a") == "poison"
    assert contained.delivered("saw-b") == ""


def test_a_credential_that_the_agent_prints_is_in_no_log_or_event(boxed, model):
    model.script([bash(WRITE_A_FILE), text(f"The token is {CLAUDE_TOKEN}")])
    boxed.github.add_issue("A task")
    boxed.allow()
    assert boxed.drain() == {"1": "NEEDS_HUMAN"}  # T4
    assert "credential" in boxed.reason(1)
    assert boxed.github.tip("subsched/issue-1") is None
    assert "The token is [credential]" in boxed.log
    stored = b"".join(path.read_bytes() for path in boxed.home.path.rglob("*") if path.is_file())
    assert CLAUDE_TOKEN not in f"{stored} {boxed.log}"
