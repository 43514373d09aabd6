"""examples/server/compose.yaml and its Dockerfile, unchanged, on a real engine."""

import subprocess

import httpx
import pytest

from tests.rig.github import GitHubDouble
from tests.rig.model import bash, text
from tests.rig.site import CLAUDE_TOKEN, CONSENT, git, until
from tests.server.conftest import listeners, ui_answers
from tests.server.stack import OPERATOR, PORT, Stack

SERVICES = ("postgres", "daemon", "ui")
WORK_AND_WAIT = "echo $SUBSCHED_TASK > work-$SUBSCHED_TASK; until [ -e .ai/go ]; do sleep 0.5; done"
SETTINGS = """
github: {{repo: acme/app, api_url: "{url}"}}
agents: {{claude: {{}}}}
execution: {{concurrency: 2}}
verification: {{commands: ["test -s README.md"]}}
"""


@pytest.fixture
def github(engine, tmp_path):
    with GitHubDouble(tmp_path / "github", host=engine.address) as github:
        yield github


@pytest.fixture
def stack(engine, github, tmp_path):
    checkout = tmp_path / "server/app"
    git(tmp_path, "clone", "-q", github.bare, checkout)
    (checkout / "subsched.yaml").write_text(SETTINGS.format(url=github.url))
    stack = Stack(engine, checkout, github.token, tmp_path / ".env")
    stack.compose("down", "--volumes")  # a killed test leaves a database with another password
    yield stack
    print(stack.compose("logs", "--no-color", "--tail", "30"))
    for log in stack.folder.glob("state/daemon/*.log"):
        print(f"--- {log.name}\n{log.read_text()[-4000:]}")
    engine.clear()
    stack.compose("down", "--volumes")


def check_hardening(container):
    options = container.attrs["HostConfig"]
    assert (options["ReadonlyRootfs"], options["CapDrop"], options["Init"]) == (True, ["ALL"], True)
    assert options["SecurityOpt"][0].startswith("no-new-privileges")
    assert container.attrs["Config"]["User"] in (OPERATOR, "postgres")


def check_only_the_ui_is_published(engine):
    ports = [port for found in engine.client.api.containers() for port in found["Ports"] if "PublicPort" in port]
    assert [(port["IP"], port["PublicPort"]) for port in ports] == [("127.0.0.1", PORT)]
    assert listeners(PORT) == [f"127.0.0.1:{PORT}"]


def check_the_ui_answers_only_at_the_proxys_name():
    def status(host):
        return httpx.get(f"http://127.0.0.1:{PORT}/server_info", headers={"Host": host}, trust_env=False).status_code

    assert status("subsched.example.com") == 200
    assert status("other.example.com") == 403


def check_no_secret_shows(engine, stack, workers, token):
    shown = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
    assert "execute_run" in shown  # the control: the containers' processes are listed
    for container in engine.client.containers.list(ignore_removed=True):
        config = container.attrs["Config"]
        shown += str([container.attrs["Args"], config["Cmd"], config["Entrypoint"], config.get("Healthcheck")])
    shown += str([worker.attrs for worker in workers]) + stack.compose("logs")
    assert [secret for secret in (stack.password, token, CLAUDE_TOKEN) if secret in shown] == []
    assert token not in str(stack.service("ui").attrs)


def test_the_stack_goes_from_nothing_to_a_pull_request(engine, model, github, stack):
    model.script(lambda request: text("Done.") if request.turn else bash(WORK_AND_WAIT))
    kept, cancelled = str(github.add_issue("One")), str(github.add_issue("Two"))
    stack.compose("up", "--build", "--detach")
    stack.subsched("isolation", "setup")
    stack.subsched("login", "claude", "--stdin", stdin=CLAUDE_TOKEN)
    stack.subsched("allow", *CONSENT)
    workspaces = stack.folder / "state/projects/app/workspaces"
    until(lambda: len(list(workspaces.glob("*/1/work-*"))) == 2, timeout=240)
    until(lambda: all(stack.service(name).attrs["State"]["Health"]["Status"] == "healthy" for name in SERVICES))

    workers = engine.client.containers.list(filters={"label": "subsched.worker"})
    assert len(workers) == 2
    for container in [*workers, *map(stack.service, SERVICES)]:
        check_hardening(container)
    check_only_the_ui_is_published(engine)
    check_the_ui_answers_only_at_the_proxys_name()
    check_no_secret_shows(engine, stack, workers, github.token)

    (run,) = stack.sql(f"SELECT run_id FROM subsched_runs.runs WHERE partition = '{cancelled}'")
    assert "TerminateRunSuccess" in str(stack.graphql(f'mutation {{ terminateRun(runId: "{run}") {{ __typename }} }}'))
    until(lambda: stack.statuses()[cancelled] == "CANCELLED")

    stack.compose("stop")
    assert [stack.service(name).attrs["State"]["ExitCode"] for name in SERVICES] == [0, 0, 0]
    stack.compose("up", "--detach")
    (workspaces / kept / "1/.ai/go").touch()
    until(lambda: stack.statuses() == {kept: "READY_FOR_REVIEW", cancelled: "CANCELLED"}, timeout=240)
    (pull,) = github.pulls.values()
    assert github.read(pull.head, f"work-{kept}").strip() == kept
    assert stack.sql("SELECT key FROM subsched.tasks ORDER BY key") == [kept, cancelled]
    assert {file.parent.name for file in stack.folder.rglob("*.db")} <= {"backups"}
    until(lambda: ui_answers(PORT))
    jobs = "{ repositoriesOrError { ... on RepositoryConnection { nodes { jobs { name } } } } }"
    until(lambda: "app__pass" in str(stack.graphql(jobs)))  # from the code server in the daemon's container
