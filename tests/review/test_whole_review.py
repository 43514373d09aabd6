"""Plan to merge, with both real CLIs in containers."""

import json

from tests.review.scripts import MULTI_STAGE, settle
from tests.rig.model import bash, text, tool
from tests.rig.quota import is_codex, serve_codex_usage

BRANCH = "subsched/issue-1"


def test_plan_review_revision_red_ci_a_comment_and_the_merge(boxed, model):
    github, seen = boxed.github, []
    commands = {
        "Plan one": "echo 'Write it' > .ai/plans/1.md",
        "Review another agent's plan": "true",
        "Review another agent's change": "touch tampered || echo read-only > .ai/reviews/note",
        "Mind the gap": "echo gap >> work.txt",
        "boom in CI": "echo ci >> work.txt",
        "work.txt:1: Say more": "echo more >> work.txt",
        "Implement one": "echo first > work.txt",
    }

    def script(request):
        step = next(words for words in commands if words in request.prompt)
        if not request.turn:
            seen.append((step, "codex" if is_codex(request) else "claude"))
            return bash(commands[step])
        reply = {"result": "pass", "summary": "Done"}
        if step.startswith("Review"):
            rejects = sum(each == step for each, _ in seen) == 1
            finding = "Mind the gap" if "change" in step else "Too vague"
            reply = {
                "verdict": "REQUEST_CHANGES" if rejects else "APPROVE",
                "summary": "So",
                "findings": [finding] * rejects,
            }
        return text(json.dumps(reply)) if is_codex(request) else tool("StructuredOutput", reply)

    model.script(script)
    serve_codex_usage(model, 50)
    boxed.log_in_to_codex()
    boxed.configure(**MULTI_STAGE, agents={"codex": {"priority": 90}})
    boxed.configure(execution={"ci_monitoring": True})
    github.add_issue("A task")
    boxed.allow()
    assert boxed.drain() == {"1": "READY_FOR_REVIEW"}
    github.check(BRANCH, "tests", log="boom in CI")
    settle(boxed)
    github.review(2, comments=[("work.txt", 1, "Say more")])
    settle(boxed)
    assert github.read(BRANCH, "work.txt") == "first\ngap\nci\nmore\n"
    assert github.changed_files(2) == ["work.txt"]
    github.merge(2)
    assert settle(boxed) == {"1": "COMPLETE"}
    assert [agent for _, agent in seen] == ["claude", "codex"] * 6
    assert any("Read-only file system" in json.dumps(call.body) for call in model.calls)
