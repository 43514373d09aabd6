"""A whole night on a real Gitea: the daemon, containers, Claude Code, and a maintainer at Gitea's own pages."""

import re
import signal

import pytest

from tests.rig.gitea import GiteaRepository, GiteaServer
from tests.rig.gitea.pages import Pages
from tests.rig.model import bash, tool
from tests.rig.site import CONSENT, Site, free_port, until

MODULES = {1: "prices", 2: "discounts", 3: "taxes", 4: "totals", 5: "receipts"}
NEEDS = {1: [], 2: [1], 3: [1], 4: [2, 3], 5: [4]}
QUESTION = (
    "Should a receipt round each line to whole cents, or only the total? The two can differ by a cent, "
    "and the issue does not say which your accountant expects."
)


def script(request):
    key = int(re.search(r"Task #(\d)", request.prompt)[1])
    module = MODULES[key]
    if key == 5 and "Only the total" not in request.prompt:
        return tool("StructuredOutput", {"result": "needs_human", "summary": QUESTION})
    revising = f"{module}.py:1: Say what it is for" in request.prompt
    if request.turn:
        summary = "Added a docstring." if revising else f"Added `{module}.py`, which builds on the earlier modules."
        return tool("StructuredOutput", {"result": "pass", "summary": summary})
    if revising:
        return bash(f"""sed -i '1i "The prices of the till."' {module}.py; git commit -qam 'Explain {module}'""")
    lines = "".join(f"import {MODULES[each]}\\n" for each in NEEDS[key]) + "READY = True\\n"
    return bash(f"printf '{lines}' > {module}.py; git add -A; git commit -qm 'Add {module}'")


@pytest.fixture
def till(tmp_path, monkeypatch, engine):
    """A private repository, whose server the daemon's containers reach on the loopback address, as the browser does."""
    with (
        GiteaServer() as server,
        GiteaRepository(server, tmp_path / "gitea", "acme/till", private=True) as gitea,
        Site(tmp_path, gitea) as site,
    ):
        monkeypatch.setenv("GITEA_TOKEN", gitea.token)
        site.use_containers(engine)
        site.configure(
            forge={"api_url": f"{server.url}/api/v1", "completion": {"close_issue": True}},
            dependencies={"start": "stacked"},
            execution={"concurrency": 2},
            verification={"commands": ["sh -c 'for module in *.py; do python $module || exit; done'"]},
        )
        yield site


def test_five_dependent_issues_are_reviewed_and_merged_on_giteas_pages(till, engine, model, page):
    gitea = till.forge
    model.script(script)
    for key, module in MODULES.items():
        written = key == 3  # the others are Gitea's own dependencies
        body = f"We need `{module}.py`." + "\n\nBlocked by #1" * written
        gitea.add_issue(f"Add {module}", body, blocked_by=[] if written else NEEDS[key])
    up = till.start("up", *CONSENT, "--port", free_port(), "--poll-seconds", 2)
    pages = Pages(page, gitea, "reviewer")

    def pull(key):
        return till.tasks()[str(key)]["pr"]

    def land(key, style):
        until(lambda: till.status(key) == "READY_FOR_REVIEW" and gitea.pulls[pull(key)].base == "main", 180)
        pages.merge(pull(key), style)
        until(lambda: till.status(key) == "COMPLETE")

    until(lambda: till.status(1) == "READY_FOR_REVIEW", 180)
    pages.request_changes(pull(1), "Say what it is for", "Nearly there.")
    until(lambda: gitea.comments(pull(1)), 180)
    assert "Added a docstring." in pages.read(f"pulls/{pull(1)}", "revised")
    until(lambda: till.status(2) == "READY_FOR_REVIEW", 180)
    assert "Stacked on #1" in pages.read(f"pulls/{pull(2)}", "stacked")

    until(lambda: any("needs a human" in each.body for each in gitea.comments(5)), 300)
    question = pages.read("issues/5", "question")
    assert pages.fits_a_phone("whole cents")
    assert "<!--" not in question
    land(1, "Create squash commit")
    land(2, "Create merge commit")
    land(3, "Rebase, then fast-forward")
    land(4, "Create squash commit")
    pages.comment(5, "/subsched resolve Only the total")
    land(5, "Create squash commit")

    until(lambda: "has finished" in gitea.comments(5)[0].body)
    assert "subsched has finished" in pages.read("issues/5", "finished")
    assert [issue.state for issue in gitea.issues.values()] == ["closed"] * 5
    assert [each.merged for each in gitea.pulls.values()] == [True] * 5
    assert gitea.read("main", "prices.py") == '"The prices of the till."\nREADY = True\n'
    assert all(gitea.read("main", f"{module}.py") for module in MODULES.values())
    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 130
    assert engine.leftovers() == []
