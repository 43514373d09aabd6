import json
import sys
from datetime import UTC, datetime

import pytest
from dagster import build_sensor_context

from subsched_dagster.defs.capacity import capacity_definitions
from subsched_dagster.defs.notifications import notification_definitions
from subsched_dagster.defs.scope import Scope
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown
from subsched_dagster.loops.nightly import write_due_report
from subsched_dagster.loops.notifications.notifying import flush
from subsched_dagster.operations.capacity import logged_in
from subsched_dagster.store.database import Store
from tests.rig.scripts import ask, later
from tests.rig.site import CONSENT, WRITE_A_FILE

pytestmark = pytest.mark.usefixtures("receiver")


def tick(site):
    """With new definitions and a new connection, as after a restart."""
    (sensor,) = notification_definitions(site.home, Store(site.home), Scope()).sensors
    return sensor(build_sensor_context()).skip_reason.skip_message


def stuck(site, *keys, **notifications):
    site.configure(notifications={"enabled": True, **notifications})
    site.agent(ask())
    site.allow_tasks(*keys)
    site.drain()


def test_a_pull_request_and_a_question_are_each_sent_once_with_their_link(hub, github, receiver):
    hub.configure(notifications={"enabled": True, "urls": receiver.url()})
    hub.agent(f"if [ $SUBSCHED_TASK = 1 ]; then echo $CALL > work; else {ask()}; fi")
    github.add_issue("Easy")
    github.add_issue("Hard")
    hub.allow()
    hub.drain()
    tick(hub)
    github.review(hub.tasks()["1"]["pr"], body="Once more")
    hub.poll()
    hub.drain()
    tick(hub)
    assert len(hub.events("pr_opened")) == 2
    opened, question = receiver.at()
    assert opened["title"] == "app: #1 has a pull request: Easy"
    assert opened["message"].endswith("\n" + hub.tasks()["1"]["pr_url"])
    assert question["title"] == "app: #2 needs a human: Hard"
    assert "Which colour?" in question["message"]
    assert question["message"].endswith("\n" + hub.project.task("2").spec.url)


def test_a_dead_end_and_a_cycle_are_told_once_though_no_event_names_them(hub, github, receiver):
    hub.configure(notifications={"enabled": True, "urls": receiver.url()})
    github.add_issue("Orphan", "Blocked by #99")
    github.add_issue("Hen", "Blocked by #3")
    github.add_issue("Egg", "Blocked by #2")
    for _ in range(2):
        hub.allow()
        tick(hub)
    assert [each["title"] for each in receiver.at()] == ["app: #1 needs a human: Orphan", "app: #2 needs a human: Hen"]


def test_titles_and_output_carry_no_markup_ping_link_or_credential(hub, github, receiver):
    hub.configure(notifications={"enabled": True, "urls": [receiver.url()]})
    secrets = [github.token, "ghp_" + "a" * 36, receiver.url(), "https://me:hunter3@example.invalid"]
    hub.agent(ask(" ".join(["**Look** [here](https://example.invalid) <!channel>", *secrets])))
    github.add_issue("@everyone <b>`été`</b>\x1b[31m _now_")
    hub.allow()
    hub.drain()
    tick(hub)
    (message,) = receiver.at()
    words, page, issue = message["message"].split("\n")
    assert (page, issue) == ("http://127.0.0.1:3000/board/projects/app/tasks/1", f"{github.url}/acme/app/issues/1")
    text = message["title"] + words
    assert "été" in text
    assert "Look" in text
    unwanted = ["@everyone", "<", "`", "*", "](", " _", "\x1b", "://", "hunter", *secrets]
    assert [each for each in unwanted if each in text] == []


def test_a_dead_login_is_told_once_until_it_has_worked_again(site, receiver, monkeypatch):
    monkeypatch.setenv("SUBSCHED_NOTIFY_URLS", receiver.url())
    site.configure(notifications={"enabled": True, "ui_url": "https://box.example/ui/"})
    for hours, renewed in ((0, False), (1, True), (2, False)):
        with later(hours):
            with (project := site.project).store.write() as ledger:
                ledger.refuse(
                    project.name, "claude", Cooldown(state=AgentState.AUTH_ERROR, reason="the token has expired")
                )
            tick(site)
            if renewed:
                assert len(receiver.at()) == 1
                logged_in(project, "claude")
    assert len(receiver.at()) == 2
    assert receiver.at()[0]["message"].endswith(
        "'subsched login claude' lets it work again\nhttps://box.example/ui/board/quota"
    )


def test_a_dead_login_links_to_the_capacity_asset_of_a_teams_own_deployment(site, receiver):
    site.configure(notifications={"enabled": True, "urls": receiver.url()})
    (sensor,) = capacity_definitions(site.home, site.project.store, Scope(frozenset([site.root]))).sensors
    sensor(build_sensor_context())
    with site.project.store.write() as ledger:
        ledger.refuse("app", "claude", Cooldown(state=AgentState.AUTH_ERROR, reason="the token has expired"))
    tick(site)
    assert receiver.at()[0]["message"].endswith("/assets/subsched/capacity")


def test_the_morning_report_and_a_pause_that_nobody_asked_for(site, receiver):
    now = datetime.now(UTC)
    site.configure(
        notifications={"enabled": True, "urls": receiver.url()},
        schedule={"cron": f"{now.minute} {now.hour} * * *", "timezone": "UTC", "window": "1h"},
        verification={"commands": ["ls missing"]},
    )
    site.agent(WRITE_A_FILE)
    site.cli("pause")
    tick(site)
    site.cli("resume")
    site.allow_tasks("a")
    site.drain()
    with later(2):
        write_due_report(site.project)
        tick(site)
    assert [each["title"] for each in receiver.at()] == ["app: the queue needs a human", "app: the morning report"]
    assert receiver.at()[1]["message"].endswith("\nhttp://127.0.0.1:3000/board/night")


def test_only_the_failed_url_is_retried_after_a_back_off_and_up_to_the_limit(site, receiver, caplog):
    receiver.broken = {"/flaky", "/dead"}
    stuck(site, "a", urls=[receiver.url(path) for path in ("/dead", "/flaky", "/")], max_delivery_attempts=3)
    counts = []
    for hours in (0, -1, 1, 2, 3):
        with later(hours):
            tick(site)
        counts.append([len(receiver.at(path)) for path in ("/dead", "/flaky", "/")])
        receiver.broken = {"/dead"}
    assert counts == [[1, 1, 1], [1, 1, 1], [2, 2, 1], [3, 2, 1], [3, 2, 1]]
    last = site.events("notification_failed")[-1]
    assert last.message.startswith("gave up sending “app: a needs a human: a” to URL 1 (json)")
    shown = [caplog.text, str(site.events()), site.cli("config", "validate").out, site.cli("doctor").out]
    assert "hunter2" not in "".join(shown)


def test_a_service_that_never_answers_keeps_nothing_from_the_others(site, receiver):
    stuck(site, "a", urls=[receiver.url("/slow"), receiver.url()])
    assert "waiting for another try" in tick(site)
    assert len(receiver.at()) == 1


def test_history_and_what_happened_while_off_are_not_replayed(site, receiver):
    stuck(site, "a", enabled=False, urls=receiver.url())
    for enabled, key in ((True, "b"), (False, "c"), (True, "d")):
        site.configure(notifications={"enabled": enabled})
        site.allow_tasks(key)
        site.drain()
        tick(site)
    assert [each["title"] for each in receiver.at()] == ["app: b needs a human: b", "app: d needs a human: d"]


def test_without_a_url_they_go_to_a_file_and_an_answered_question_does_not(site):
    stuck(site, "a", "b")
    site.cli("resolve", "a", "--note", "Blue")
    flush(site.project)
    (line,) = (site.project.folder / "notifications.jsonl").read_text().splitlines()
    assert json.loads(line)["title"] == "app: b needs a human: b"


def test_a_missing_extra_and_an_unknown_scheme_are_named_without_the_url(site, monkeypatch):
    stuck(site, "a", urls="nonesuch://hunter2")
    said = site.cli("doctor", code=1).out
    assert "Apprise does not understand URL 1 (nonesuch)" in said
    monkeypatch.setitem(sys.modules, "apprise", None)
    tick(site)
    assert "[notify] extra" in site.events("notification_failed")[0].message
    site.configure(notifications={"urls": ["hunter2"]})
    said += site.cli("config", "validate", code=2).err
    assert "notifications.urls[0]: expected an Apprise URL" in said
    assert "hunter2" not in said


@pytest.mark.usefixtures("daemon")
def test_what_a_run_ends_on_gets_out_before_it_returns(site, receiver, monkeypatch):
    monkeypatch.setenv("SUBSCHED_NOTIFY_URLS", receiver.url())
    site.configure(notifications={"enabled": True})
    site.agent(ask())
    assert site.start("run", "--manifest", site.manifest("a"), *CONSENT).wait() == 0
    assert [each["title"] for each in receiver.at()] == ["app: a needs a human: a"]


def test_an_event_that_cannot_be_put_in_words_is_its_tasks_trouble_and_holds_up_no_other(site, receiver, caplog):
    site.configure(notifications={"enabled": True, "urls": receiver.url()})
    site.agent(ask())
    site.allow_tasks("a", "b")
    with site.project.store.write() as ledger:
        ledger.record("app", "login_dead", "it names no agent", "a")
    site.drain()
    for _ in range(3):
        tick(site)
    assert [each["title"] for each in receiver.at()] == ["app: a needs a human: a", "app: b needs a human: b"]
    assert "cannot write its notification: KeyError" in site.reason("a")
    assert len(site.events("trouble")) == 1
    assert "Traceback" in caplog.text
