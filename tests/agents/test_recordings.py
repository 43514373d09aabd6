import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import time_machine

from subsched_dagster.agents.claude.agent import Claude
from subsched_dagster.agents.codex.agent import Codex
from subsched_dagster.agents.codex.limits import stated_reset
from subsched_dagster.sandbox.base import Credential, Ending, Exit

RECORDED_AT = datetime(2026, 12, 25, 16, 20, tzinfo=UTC)
SESSION_RESET, WEEKLY_RESET = datetime(2026, 12, 25, 18, tzinfo=UTC), datetime(2026, 12, 28, 16, tzinfo=UTC)
LIMIT_SENTENCE = "You\u2019ve hit your usage limit. Try again at 6:00 PM. You've hit your 5-hour limit · resets 6pm"


class Heard:
    def __init__(self, agent, lines, code=1, errors=""):
        self.said, self.readings, self.halts = [], [], []
        self.say, self.measure, self.halt = self.said.append, self.readings.append, self.halts.append
        with time_machine.travel(RECORDED_AT):
            for line in lines:
                agent.read(line, self)
            self.outcome = agent.outcome(Exit(Ending.EXITED, code), errors)


def agent(cli, model=None):
    return {"claude": Claude, "codex": Codex}[cli](Credential("TOKEN", "made-up"), model)


def replay(name, model=None):
    lines = (Path(__file__).with_name("recordings") / f"{name}.jsonl").read_text().splitlines()
    return Heard(agent(name.partition("/")[0], model), lines)


@pytest.mark.parametrize(
    ("name", "state", "until"),
    [
        ("claude/limit_five_hour", "COOLDOWN_SESSION", SESSION_RESET),
        ("claude/limit_five_hour_tokyo", "COOLDOWN_SESSION", SESSION_RESET),
        ("claude/limit_mid_task", "COOLDOWN_SESSION", SESSION_RESET),
        ("claude/limit_weekly", "COOLDOWN_WEEKLY", WEEKLY_RESET),
        ("claude/limit_weekly_opus", "COOLDOWN_MODEL", WEEKLY_RESET),
        ("claude/plain_429", "RATE_LIMITED_TEMPORARY", None),
        ("claude/overloaded_bounded", "RATE_LIMITED_TEMPORARY", None),
        ("claude/server_500", "RATE_LIMITED_TEMPORARY", None),
        ("claude/proxy_refused", "RATE_LIMITED_TEMPORARY", None),
        ("claude/auth_401", "AUTH_ERROR", None),
        ("claude/not_logged_in", "AUTH_ERROR", None),
        ("claude/credit_balance_low", "DISABLED_BILLING", None),
        ("claude/bad_model", "DISABLED", None),
        ("codex/limit_five_hour", "COOLDOWN_SESSION", SESSION_RESET),
        ("codex/limit_mid_task", "COOLDOWN_SESSION", SESSION_RESET),
        ("codex/limit_weekly", "COOLDOWN_WEEKLY", WEEKLY_RESET),
        ("codex/limit_weekly_pro", "COOLDOWN_WEEKLY", WEEKLY_RESET),
        ("codex/limit_weekly_team", "COOLDOWN_WEEKLY", WEEKLY_RESET),
        ("codex/limit_no_reset", "COOLDOWN_SESSION", None),
        ("codex/limit_workspace_credits", "COOLDOWN_SESSION", None),
        ("codex/usage_not_included", "DISABLED_BILLING", None),
        ("codex/plain_429", "RATE_LIMITED_TEMPORARY", None),
        ("codex/overloaded", "RATE_LIMITED_TEMPORARY", None),
        ("codex/server_500", "RATE_LIMITED_TEMPORARY", None),
        ("codex/proxy_refused", "RATE_LIMITED_TEMPORARY", None),
        ("codex/network_lost_bounded", "RATE_LIMITED_TEMPORARY", None),
        ("codex/auth_401", "AUTH_ERROR", None),
        ("codex/refresh_reused_copy", "AUTH_ERROR", None),
        ("codex/access_token_only_expired", "AUTH_ERROR", None),
    ],
)
def test_a_refusal_cools_the_agent_down(name, state, until):
    outcome = replay(name).outcome
    assert (outcome.verdict, outcome.cooldown.state, outcome.cooldown.until) == ("unavailable", state, until)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        *((f"claude/{name}", "pass") for name in ("success", "verdict_missing", "overloaded_then_ok")),
        *((f"codex/{name}", "pass") for name in ("success", "verdict_invalid", "stream_cut_then_ok")),
        *((name, "failure") for name in ("claude/max_turns", "claude/sigterm", "codex/sigterm")),
    ],
)
def test_anything_else_gives_no_cooldown(name, verdict):
    heard = replay(name)
    assert (heard.outcome.verdict, heard.outcome.cooldown, heard.halts) == (verdict, None, [])


def test_a_models_limit_is_that_models_alone():
    assert replay("claude/limit_weekly_opus", "opus").outcome.cooldown.scope == "model:opus"


def test_claudes_readings_arrive_as_they_rise():
    readings = replay("claude/utilisation_rising").readings
    assert [[window.used for window in reading.windows] for reading in readings] == [[10, 34], [30, 34], [50, 34]]


@pytest.mark.parametrize(
    ("name", "can_overflow", "paying"),
    [
        ("success", False, False),
        ("success_no_limit_headers", False, False),
        ("overage_available", True, False),
        ("overage_in_use", True, True),
        ("overage_in_use_below_limit", True, True),
    ],
)
def test_claudes_paid_usage_is_seen(name, can_overflow, paying):
    reading = replay(f"claude/{name}").readings[0]
    assert (reading.can_overflow, reading.paying) == (can_overflow, paying)


@pytest.mark.parametrize("name", ["env_api_key", "repo_helper"])
def test_an_api_key_halts_claude_at_its_first_line(name):
    assert [cooldown.state for cooldown in replay(f"claude/{name}").halts] == ["DISABLED_BILLING"]


@pytest.mark.parametrize(("name", "activity"), [("claude/success", "Bash: git add -A"), ("codex/success", "Shell: ")])
def test_activity_is_readable(name, activity):
    said = replay(name).said
    assert any(line.startswith(activity) for line in said)
    assert said[-1] == "Committed hello.txt."


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    ("cli", "line"),
    [
        ("claude", {"type": "assistant", "message": {"content": [{"type": "text", "text": LIMIT_SENTENCE}]}}),
        ("claude", {"type": "result", "is_error": True, "result": LIMIT_SENTENCE}),
        ("codex", {"type": "item.completed", "item": {"type": "agent_message", "text": LIMIT_SENTENCE}}),
        ("codex", {"type": "error", "message": LIMIT_SENTENCE}),
    ],
)
def test_c1_a_limit_sentence_outside_the_result_fields_is_no_limit(cli, line, code):
    assert Heard(agent(cli), [LIMIT_SENTENCE, json.dumps(line)], code, LIMIT_SENTENCE).outcome.cooldown is None


def test_codex_without_a_login_says_so_only_on_standard_error():
    assert Heard(agent("codex"), [], errors="Error: Not logged in.").outcome.cooldown.state == "AUTH_ERROR"


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/Los_Angeles"])
def test_c5_the_prose_gives_the_same_instant_in_any_zone(zone):
    with time_machine.travel(RECORDED_AT.astimezone(ZoneInfo(zone))):
        assert stated_reset("try again at 6:00 PM.", datetime.now().astimezone()) == SESSION_RESET
