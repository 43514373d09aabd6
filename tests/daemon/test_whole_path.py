"""From a label to a merge, with the real daemon, Claude Code, containers, Squid and a browser."""

import signal

from dagster import DagsterInstance
from playwright.sync_api import expect

from tests.rig.model import bash, tool
from tests.rig.site import CLAUDE_TOKEN, CONSENT, free_port, until

TEST = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(calc.add(2, 3), 5)"


def script(request):
    if request.turn:
        return tool("StructuredOutput", {"result": "pass", "summary": "Taught calc to add."})
    if "Document it" in request.prompt:
        return bash("cp calc.py documented.txt")
    if "AssertionError: -1 != 5" in request.prompt:
        return bash("sed -i 's/a - b/a + b/' calc.py && git commit -qam 'Mend the sign'")
    return bash(f"echo '{TEST}' > test_calc.py; echo 'def add(a, b): return a - b' > calc.py")


def test_a_labelled_issue_becomes_a_verified_pull_request(boxed, engine, model, page):
    github, port = boxed.github, free_port()
    model.script(script)
    boxed.configure(verification={"commands": ["python -m unittest"]}, execution={"concurrency": 2})
    github.add_issue("Add two numbers", labels=())
    github.add_issue("Document it", blocked_by=[1])
    up = boxed.start("up", *CONSENT, "--port", port, "--poll-seconds", 1)
    until(lambda: boxed.status(2) == "WAITING_DEPENDENCY")

    github.set_labels(1, ["ai-ready"])
    until(lambda: boxed.status(1) == "READY_FOR_REVIEW", timeout=180)
    assert "a + b" in github.read("subsched/issue-1", "calc.py")
    assert "Taught calc to add." in github.pulls[3].body
    assert boxed.status(2) == "WAITING_DEPENDENCY"

    github.merge(3)
    until(lambda: boxed.statuses() == {"1": "COMPLETE", "2": "READY_FOR_REVIEW"})
    assert "a + b" in github.read("subsched/issue-2", "documented.txt")
    assert len(github.pulls) == 2
    assert {call.headers["authorization"] for call in model.calls} == {f"Bearer {CLAUDE_TOKEN}"}

    def shows(path, *texts):
        page.goto(f"http://127.0.0.1:{port}{path}")
        for text in texts:
            expect(page.get_by_text(text).first).to_be_visible(timeout=60_000)
        page.screenshot(path=boxed.scratch / f"{path.split('?')[0].replace('/', '-')}.png")

    issue_url = boxed.project.task("1").spec.url
    shows("/assets/app/implementation?view=partitions&partition=1", "Taught calc", "claude-", "duration", issue_url)
    shows("/assets/app/verification?view=checks", "gate")
    shows("/assets/app/merge?view=partitions&partition=1", boxed.tasks()["1"]["pr_url"])
    shows("/asset-groups?expanded=global@global:app", "implementation", "pull_request")
    with DagsterInstance.from_config(str(boxed.home.dagster)) as instance:
        *later, first = instance.get_runs()
    assert {run.status.value for run in (first, *later)} <= {"SUCCESS", "STARTED"}
    shows(f"/runs/{first.run_id}?logs=Bash", "Bash: echo 'import unittest")

    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 130
    assert engine.leftovers() == []
