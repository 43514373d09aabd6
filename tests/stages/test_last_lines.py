"""What the output and the exit status of a command, or of a `command` agent, count as."""

import pytest

from subsched_dagster.agents.base import Invocation
from subsched_dagster.agents.command import CommandAgent, Shell
from subsched_dagster.lifecycle.outcome import Verdict
from tests.agents.test_recordings import Heard

APPROVAL = '{"verdict": "APPROVE", "summary": "Fine", "findings": []}'


@pytest.mark.parametrize(
    ("lines", "permanent"), [(["NO_RETRY", "more"], True), (["NO_RETRY_LIMIT"], False), ([], False)]
)
def test_a_command_says_no_retry_with_that_word_on_any_line(lines, permanent):
    assert Heard(Shell(Invocation(("make",))), lines, code=1).outcome.permanent is permanent


def test_an_agent_may_say_no_retry_in_its_summary():
    line = '{"result": "failure", "summary": "The API is gone. NO_RETRY"}'
    assert Heard(CommandAgent(Invocation(("tool",)), review=False), [line], code=0).outcome.permanent


@pytest.mark.parametrize(
    ("line", "code"), [('{"result": "failure"}', 0), ('{"result": "done"}', 0), ('{"result": "pass"}', 1), ("", 127)]
)
def test_an_agent_has_failed_unless_its_result_and_its_exit_agree(line, code):
    assert (
        Heard(CommandAgent(Invocation(("tool",)), review=False), [line], code=code).outcome.verdict is Verdict.FAILURE
    )


def test_a_whole_verdict_is_an_approval():
    assert Heard(CommandAgent(Invocation(("tool",)), review=True), [APPROVAL], code=0).outcome.review.approves


@pytest.mark.parametrize(
    ("line", "code"),
    [("", 0), ("APPROVE, looks good", 0), ('{"result": "pass"}', 0), ('{"verdict": "APPROVE"}', 0), (APPROVAL, 1)],
)
def test_f3_anything_but_a_verdict_is_a_failed_review(line, code):
    outcome = Heard(CommandAgent(Invocation(("tool",)), review=True), [line], code=code).outcome
    assert outcome.verdict is Verdict.FAILURE
    assert outcome.review is None
