from datetime import UTC, datetime, timedelta

import pytest

from subsched_dagster.config.schedule import Schedule
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown, Reading, Window
from subsched_dagster.scheduling.capacity import Capacity
from subsched_dagster.scheduling.dispatch import decide
from subsched_dagster.scheduling.grant import Consents
from tests.scheduling.situations import GRANT, NOW, issue, situation

HOUR, MINUTE = timedelta(hours=1), timedelta(minutes=1)
CONTAINER = {"backend": "container", "image": "sha256:" + "0" * 64, "proxy_image": "sha256:" + "0" * 64}
LIMIT = Cooldown(state=AgentState.COOLDOWN_SESSION, reason="limit")


def used(agent, five_hour, weekly=0, age=timedelta(), **reading):
    windows = (
        Window(weekly=False, used=five_hour, resets_at=NOW + HOUR),
        Window(weekly=True, used=weekly, resets_at=NOW + 70 * HOUR),
    )
    return Capacity(agent=agent, reading=Reading(at=NOW - age, windows=windows, **reading))


def decision(*capacities, claude=None, tasks=1, now=NOW):
    agents = {"one": None, "claude": claude or {}, "codex": {"priority": 90}}
    grant = GRANT.but(consents=Consents(native=True, billing_verified=True))
    queue, limits = [issue(number + 1) for number in range(tasks)], {"concurrency": 9}
    return decide(
        situation(
            *queue, grants=[grant], capacities=capacities, now=now, agents=agents, isolation=CONTAINER, execution=limits
        )
    )


def chosen(*capacities, **more):
    return [dispatch.agent for dispatch in decision(*capacities, **more).dispatches]


@pytest.mark.parametrize(
    ("capacities", "agent"),
    [
        ([], "claude"),
        ([used("claude", 60), used("codex", 20)], "codex"),
        ([used("claude", 60), used("codex", 20, weekly=70)], "claude"),
        ([used("claude", 20), used("codex", 20)], "claude"),
        ([used("claude", 60), used("codex", 20, age=6 * MINUTE)], "claude"),
        ([used("claude", 60, age=6 * MINUTE), used("codex", 20)], "claude"),
        ([used("claude", 100, age=30 * MINUTE)], "codex"),
        ([used("claude", 94, can_overflow=True)], "claude"),
        ([used("claude", 95, can_overflow=True)], "codex"),
    ],
)
def test_most_room_where_readings_are_fresh_else_priority(capacities, agent):
    assert chosen(*capacities) == [agent]


@pytest.mark.parametrize("reserve", ["30%", "0.3", 0.3])
def test_a_reserve_is_kept_in_each_window_until_it_resets(reserve):
    claude = {"reserve": reserve}
    assert chosen(used("claude", 69), claude=claude) == ["claude"]
    assert chosen(used("claude", 70), claude=claude) == ["codex"]
    assert chosen(used("claude", 70), claude=claude, now=NOW + HOUR) == ["claude"]
    assert chosen(used("claude", 0, weekly=70), claude=claude, now=NOW + HOUR) == ["codex"]


def test_with_no_agent_free_the_wait_ends_at_the_first_reset():
    wait = decision(used("claude", 0, weekly=100), used("codex", 100)).waits["1"]
    assert (wait.status, wait.until) == ("WAITING_CAPACITY", NOW + HOUR)


def test_an_agents_concurrency_sends_the_rest_to_the_next():
    assert chosen(claude={"concurrency": 2}, tasks=3) == ["claude", "claude", "codex"]


def test_a_models_limit_leaves_the_other_models():
    limited = Capacity(agent="claude").refused(LIMIT.but(scope="model:opus", until=NOW + HOUR), NOW)
    assert chosen(limited, claude={"models": {"default": "opus"}}) == ["codex"]
    assert chosen(limited, claude={"models": {"default": "opus", "implementation": "sonnet"}}) == ["claude"]


def test_after_a_rest_one_call_finds_out_whether_it_is_over():
    limited = Capacity(agent="claude").refused(LIMIT.but(until=NOW + HOUR), NOW)
    assert chosen(limited, tasks=2, now=NOW + HOUR) == ["claude", "codex"]
    assert chosen(limited.answered(), tasks=2, now=NOW + HOUR) == ["claude", "claude"]


@pytest.mark.parametrize("stated", [None, -MINUTE, timedelta(seconds=1)])
def test_c4_refusals_after_the_reset_back_off_within_bounds(stated):
    capacity, now, waits = Capacity(agent="claude").refused(LIMIT.but(until=NOW), NOW - HOUR), NOW, []
    for _ in range(7):
        capacity = capacity.refused(LIMIT.but(until=stated and now + stated), now)
        waits.append((capacity.cooldown_at(now).until - now) / MINUTE)
        now = capacity.cooldown_at(now).until
    assert waits == [2, 4, 8, 16, 30, 30, 30]


def test_a_later_refusal_never_shortens_a_rest_or_lifts_a_billing_stop():
    weekly = Capacity(agent="claude").refused(LIMIT.but(until=NOW + 70 * HOUR), NOW)
    assert (
        weekly.refused(LIMIT.but(until=NOW + HOUR), NOW).refused(LIMIT, NOW).cooldown_at(NOW).until == NOW + 70 * HOUR
    )
    stopped = weekly.refused(Cooldown(state=AgentState.DISABLED_BILLING, reason="paid"), NOW)
    assert stopped.refused(LIMIT.but(until=NOW + HOUR), NOW).cooldown_at(NOW + 999 * HOUR).state == "DISABLED_BILLING"


NIGHTS = {"cron": "0 22 * * *", "timezone": "Europe/Berlin", "window": "8h"}


@pytest.mark.parametrize(
    ("utc", "is_open"),
    [
        ("2026-01-05T20:59:59", False),
        ("2026-01-05T21:00:00", True),
        ("2026-01-06T04:59:59", True),
        ("2026-01-06T05:00:00", False),
        ("2026-07-05T20:00:00", True),
        ("2026-03-29T04:59:00", True),  # the night on which the clocks go forward still has eight hours
    ],
)
def test_the_window_follows_the_clock_of_its_zone(utc, is_open):
    assert Schedule(**NIGHTS).is_open(datetime.fromisoformat(utc).replace(tzinfo=UTC)) is is_open


def test_outside_the_window_only_run_and_launches_by_hand_start():
    noon, view = NOW + 12 * HOUR, [GRANT.but(holder="up")]
    closed = situation(issue(1), grants=view, now=noon, schedule=NIGHTS)
    assert decide(closed).waits["1"].until == NOW + 21 * HOUR
    assert decide(closed, only="1").dispatches
    assert decide(situation(issue(1), now=noon, schedule=NIGHTS)).dispatches
    assert decide(situation(issue(1), grants=view, schedule=NIGHTS)).dispatches


def test_the_budget_renews_with_each_window():
    spent, limits = [GRANT.but(holder="up").charged("9", NOW)], {"max_tasks_per_run": 1}
    assert not decide(situation(issue(1), grants=spent, now=NOW + HOUR, schedule=NIGHTS, execution=limits)).dispatches
    assert decide(situation(issue(1), grants=spent, now=NOW + 21 * HOUR, schedule=NIGHTS, execution=limits)).dispatches
