"""The real UI, with another site's page open in the same browser."""

from pathlib import Path

import httpx
from playwright.sync_api import expect

from tests.rig.foreign_page import foreign_page, launch_mutation, visit
from tests.rig.site import free_port, until

SECRETS = {"GH_TOKEN": "made-up-token", "SUBSCHED_NOTIFY_URLS": "json://made-up.invalid", "CLOUD_KEY": "made-up-key"}
JOBS = "{ repositoriesOrError { ... on RepositoryConnection { nodes { location { name } jobs { name } } } } }"
RUNS = "{ runsOrError { ... on Runs { results { jobName } } } }"


def secrets_of(site, *words, pid="[0-9]*"):
    """Return the names of the secrets that this home's processes with these words in their command line hold."""
    environments = []
    for process in Path("/proc").glob(str(pid)):
        try:
            if all(word in (process / "cmdline").read_text(errors="replace") for word in words):
                environments.append((process / "environ").read_text(errors="replace"))
        except OSError:
            continue
    ours = "".join(each for each in environments if f"SUBSCHED_HOME={site.home.path}\0" in each)
    assert ours, f"no process has {words}"
    return {name for name, value in SECRETS.items() if value in ours}


def test_a_foreign_page_achieves_nothing_and_each_process_has_only_its_secrets(site, page, monkeypatch):
    for name, value in (SECRETS | {"SUBSCHED_UI_HOSTS": "subsched.example.com"}).items():
        monkeypatch.setenv(name, value)
    site.cli("status")  # registers the project
    dashboard = site.start("dashboard", "--no-browser", "--port", port := free_port())
    until(lambda: str(port) in dashboard.output())
    script = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)
    until(lambda: "app__pause" in script.get("/graphql", params={"query": JOBS}).text)

    with foreign_page(port, launch_mutation("pause")) as address:
        assert visit(page, address) == []
        page.get_by_text("A plain link").click()
        expect(page.get_by_role("link", name="Runs").first).to_be_visible(timeout=60_000)
    assert script.get("/graphql", params={"query": launch_mutation("pause")}).status_code == 405
    assert script.get("/graphql", params={"query": RUNS}).json()["data"]["runsOrError"]["results"] == []

    assert script.get("/", headers={"Host": "subsched.example.com"}).status_code == 200
    assert "SUBSCHED_UI_HOSTS" in script.get("/", headers={"Host": "other.example.com"}).text
    assert "Nothing is queued yet" in script.get("/board/").text

    # The control: the foreign page's mutation works for a local script.
    with site.project.store.write():  # which keeps the job's worker waiting while it is looked at
        assert "LaunchRunSuccess" in script.post("/graphql", json={"query": launch_mutation("pause")}).text
        if Path("/proc").exists():
            (worker,) = until(lambda: site.worker_pids)
            assert secrets_of(site, pid=worker) == set()
    if Path("/proc").exists():
        assert secrets_of(site, "ui_server") == set()
        assert secrets_of(site, "grpc", "\0backlog\0") == set()
        assert secrets_of(site, "daemon_entry") == {"GH_TOKEN"}
        assert secrets_of(site, "grpc", "\0pipeline\0") == {"GH_TOKEN", "SUBSCHED_NOTIFY_URLS"}
    until(lambda: site.project.situation().project.paused)
