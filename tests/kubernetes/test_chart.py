"""examples/kubernetes, unchanged, on the two-node cluster."""

import json
import re

import pytest

from subsched_dagster.operations.onboarding.isolation_setup import UNBUILT
from tests.rig import postgres
from tests.rig.cluster.control import CHART
from tests.rig.cluster.pod_box import LEAST_VALUES
from tests.rig.cluster.release import Release
from tests.rig.foreign_page import launch_mutation
from tests.rig.gitea import GiteaRepository, GiteaServer
from tests.rig.model import bash, codex_login, text
from tests.rig.site import CLAUDE_TOKEN, CONSENT, Site, until

RUN_OF_NO_TASK = "SELECT status FROM subsched_runs.runs WHERE pipeline_name = 'app__resume'"
# A second call finds the first one's work, and ends.
WORK_AND_WAIT = """[ -e work-$SUBSCHED_TASK ] || {
    echo $SUBSCHED_TASK > work-$SUBSCHED_TASK; git add -A; git commit -qm 'feat: begin'; echo more > unsaved; sleep 100
}"""


@pytest.fixture
def release(cluster, engine, tmp_path):
    with (
        GiteaServer(engine.address, queue="channel") as server,
        GiteaRepository(server, tmp_path / "gitea", private=True) as gitea,
        Site(tmp_path, gitea) as site,
    ):
        site.configure(
            agents={"scripted": None, "claude": {}, "codex": {"priority": 1}},
            execution={"concurrency": 3},
            verification={"setup": ["true"], "commands": ["test -s README.md"]},
            isolation={"backend": "container", "pids_limit": 500, **UNBUILT},
            merge={"when": "gated", "method": "merge"},
        )
        yield Release(cluster, site)


def check_no_secret_shows(release):
    shown = json.dumps(release.cluster.find(release.namespace, "pods,jobs,deployments,configmaps"))
    shown += (release.volume / "repositories/app/.git/config").read_text()
    password = re.search(r"team:(.*)@", release.database_url)[1]
    assert "GITEA_TOKEN" in shown  # the control
    assert [secret for secret in (password, release.site.forge.token, CLAUDE_TOKEN) if secret in shown] == []
    in_the_ui = release.kubectl(
        "exec", "deploy/subsched", "-c", "ui", "--", "sh", "-c", "env; ls -A ~ /var/run/secrets; :"
    )
    assert release.site.forge.token not in in_the_ui
    assert in_the_ui.endswith("/srv/subsched:\nstate\n")


def check_the_accounts_may_do_no_more(release):
    for account, *action in [
        ("daemon", "get", "secrets"),
        ("daemon", "create", "networkpolicies"),
        ("worker", "create", "jobs"),
    ]:
        asker = f"system:serviceaccount:{release.namespace}:subsched-{account}"
        assert release.kubectl("auth", "can-i", *action, "--as", asker, code=1).strip() == "no"


@pytest.mark.timeout(1200)  # on a new cluster it also pushes the images, and each node pulls them
def test_the_chart_goes_from_nothing_to_a_merged_pull_request(cluster, model, release):
    assert "Removed isolation.pids_limit" in release.setup_output
    gitea = release.site.forge
    model.script(lambda request: text("Done.") if request.turn else bash(WORK_AND_WAIT))
    evicted, cancelled, terminated = (gitea.add_issue(title) for title in ("One", "Two", "Three"))
    app = release.values["repositories"]["app"]
    release.values["repositories"] |= {"broken": app | {"settings": "bogus: 1"}, "absent": {"url": f"{app['url']}/no"}}
    assert "allow --allow-native" in release.install()
    said = release.kubectl("logs", "deploy/subsched", "-c", "clone")
    assert all(words in said for words in ("absent is left out", "app is ready", "bogus", "broken starts nothing"))
    release.log_in()
    release.subsched("login", "codex", "--stdin", stdin=json.dumps(codex_login(expires_in=60)))
    findings = {each["check"]: each["result"] for each in json.loads(release.subsched("doctor", "--json"))["checks"]}
    assert {findings[check] for check in ("cluster", "sandbox and network", "run worker", "claude CLI")} == {"ok"}
    release.subsched("allow", *CONSENT, "--allow-merge")
    until(lambda: all((release.workspace(key) / "unsaved").exists() for key in (evicted, cancelled, terminated)), 240)
    (maker,) = release.sandboxes(evicted)[0]["metadata"]["ownerReferences"]
    assert maker["name"].startswith(f"dagster-run-{release.task(evicted).claim.run_id}")
    check_no_secret_shows(release)
    check_the_accounts_may_do_no_more(release)

    browser = release.browser()
    assert browser.get("/board/").status_code == 401
    link = re.search(r"http://localhost:3000(\S+)", release.subsched("sessions", "link"))[1]
    assert "Three" in browser.get(link).text
    query = f'mutation {{ terminateRun(runId: "{release.task(terminated).claim.run_id}") {{ __typename }} }}'
    assert "TerminateRunSuccess" in browser.post("/graphql", json={"query": query}).text
    release.subsched("cancel", cancelled)
    assert "LaunchRunSuccess" in browser.post("/graphql", json={"query": launch_mutation("resume")}).text
    name = release.sandboxes(evicted)[0]["metadata"]["name"]
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
    release.kubectl(
        "create", "--raw", f"/api/v1/namespaces/{release.namespace}/pods/{name}/eviction", "-f", "-", stdin=eviction
    )

    until(lambda: release.task(evicted).complete, timeout=240)
    assert (gitea.read("main", "unsaved"), len(gitea.pulls)) == ("more\n", 1)
    assert "The sandbox's pod was evicted" in release.events("delayed")[0].message
    assert "sleep 100" in release.subsched("logs", evicted)
    assert postgres.query(release.database_url, RUN_OF_NO_TASK) == [("SUCCESS",)]
    assert release.task(cancelled).cancelled
    assert release.task(terminated).cancelled
    assert (release.workspace(terminated) / "unsaved").exists()
    login = json.loads((release.volume / ".config/subsched/auth/codex/auth.json").read_text())
    assert login["tokens"]["refresh_token"] != "dummy-refresh-0"
    until(lambda: not release.leftovers() and not release.workspace(evicted).exists())


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("image=registry.invalid/subsched:latest", "with a digest"),
        ("repositories.app.url=https://user:secret@forge.invalid/app", "with no login in it"),
        ("git.email=", "who the commits are by"),
        ("repositories.app.setings=x", "setings"),
        ("user=0", "minimum"),
        ("worker.tolerations[0].operator=exists", "/worker/tolerations/0/operator"),
    ],
)
def test_a_wrong_value_is_refused_by_name(cluster, value, said):
    assert said in cluster.helm("template", "test", CHART, *LEAST_VALUES, "--set", value, code=1)
