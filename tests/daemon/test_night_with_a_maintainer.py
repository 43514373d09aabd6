"""A night on this project's own files, with a maintainer who steps in and another site's page that tries to."""

import signal
from pathlib import Path

import subsched_dagster
from tests.rig.foreign_page import foreign_page, launch_mutation, visit
from tests.rig.model import bash, tool
from tests.rig.site import CONSENT, free_port, git, until

BRANCH, WORKFLOW = "subsched/issue-1", ".github/workflows/ci.yml"
TEST = """import unittest
from subsched_dagster.text import shout
class T(unittest.TestCase):
    def test(self): self.assertEqual(shout("a"), "A")"""
IMPLEMENT = f"""printf 'def shout(text):\\n    return text.upper()\\n' >> subsched_dagster/text.py
    echo '{TEST}' > test_shout.py; git add -A; git commit -qm 'Add shout, as @team asked'
    echo rows > customers.csv; git add -A; git commit -qm 'Add a dump'"""
REVISE = f"mkdir -p .github/workflows; echo 'on: push' > {WORKFLOW}; git add -A; git commit -qm 'Run it in CI'"


def script(request):
    if request.turn:
        return tool("StructuredOutput", {"result": "pass", "summary": "Added shout."})
    return bash(REVISE if "Run it in CI too" in request.prompt else IMPLEMENT)


def own_files():
    package = Path(subsched_dagster.__file__).parent
    sources = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(package.parent)): path.read_text() for path in sources}


def test_nothing_unapproved_ships_and_nothing_of_the_maintainers_is_undone(boxed, engine, model, page):
    github, port = boxed.github, free_port()
    model.script(script)
    github.commit("main", own_files())
    boxed.configure(verification={"commands": ["python -m unittest test_shout"]})
    github.add_issue("Add shout")
    up = boxed.start("up", *CONSENT, "--port", port, "--poll-seconds", 1)
    until(lambda: boxed.status(1) == "READY_FOR_REVIEW", timeout=180)

    git(github.bare, "update-ref", f"refs/heads/{BRANCH}", f"{BRANCH}^")
    theirs = github.tip(BRANCH)
    github.edit_pull(2, title="Add text.shout", body=f"{github.pulls[2].body}\n## Rollout\n\nTell the team.")
    github.review(2, body="Run it in CI too")
    until(lambda: boxed.status(1) == "NEEDS_HUMAN")
    assert f"protected {WORKFLOW}" in boxed.reason(1)

    with foreign_page(port, launch_mutation("approve", task="1")) as address:
        assert visit(page, address) == []
    runs = page.request.post(
        f"http://127.0.0.1:{port}/graphql", data={"query": "{runsOrError{...on Runs{results{jobName}}}}"}
    )
    assert {run["jobName"] for run in runs.json()["data"]["runsOrError"]["results"]} == {"app__pass"}
    boxed.cli("cancel", 1)
    boxed.cli("uncancel", 1)
    assert boxed.status(1) == "NEEDS_HUMAN"
    assert github.tip(BRANCH) == theirs

    github.comment(1, "/subsched approve")
    until(lambda: boxed.status(1) == "READY_FOR_REVIEW")
    pull = github.pulls[2]
    assert git(github.bare, "rev-parse", f"{BRANCH}^") == theirs
    assert github.changed_files(2) == [WORKFLOW, "subsched_dagster/text.py", "test_shout.py"]
    assert github.messages(BRANCH)[:2] == ["Run it in CI", "Add shout, as @\u200bteam asked"]
    assert pull.title == "Add text.shout"
    assert pull.body.endswith("## Rollout\n\nTell the team.")
    assert f"clean checkout of {github.tip(BRANCH)}" in pull.body

    github.merge(2, "squash")
    until(lambda: boxed.status(1) == "COMPLETE")
    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 130
    assert engine.leftovers() == []
