"""What `IssueTracker` and `People` promise, on each forge."""

import pytest

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import Outage
from subsched_dagster.forges.comments import MARKER
from tests.forges.conftest import known
from tests.rig.github.messages import Refusal

READY = Selection(mode="label", labels=("ai-ready",))


def test_a_selection_has_the_open_issues_with_all_its_labels_in_any_case(ours, forge):
    for labels in [("ai-ready",), ("ai-ready", "api"), (), ("ai-ready",)]:
        forge.add_issue("A task", labels=labels)
    forge.close_issue(4)
    forge.add_pull("feature", "A pull request")

    def selected(**selection):
        return sorted(ours().tracker.selected(Selection(**selection)))

    assert selected(mode="label", labels=("AI-Ready",)) == ["1", "2"]
    assert selected(mode="label", labels=("API", "ai-ready")) == ["2"]
    assert selected(mode="label", labels=("no-such-label",)) == []
    assert selected(mode="label", labels=("ai-ready", "no-such-label")) == []
    assert selected(mode="all-open", without={"2"}) == ["1", "3"]
    assert selected(mode="list", keys={"3", "4", "5", "99"}) == ["3"]


def test_lists_are_read_to_their_last_page(ours, forge):
    for number in range(1, 103):
        forge.add_issue("A task")
        forge.comment(1, f"Remark {number}")
    for blocker in range(2, 54):
        forge.block(1, blocker)
    before = ours().people.last_labelled("1")
    forge.set_labels(1, ["ai-ready", "late"])
    found = ours().tracker.selected(READY)
    assert len(found) == 102
    assert len(found["1"].depends_on) == 52
    assert [each.body for each in ours().people.comments(1)] == [f"Remark {number}" for number in range(1, 103)]
    assert ours().people.last_labelled("1") > before


def test_an_issue_is_read_as_it_was_written_until_it_is_gone(ours, forge):
    body = "Grüße 🎉\r\n\r\n<b>&amp;</b>  \n"
    forge.add_issue("Tïtle `x`", body, labels=("ai-ready", "Kind/Bug"))
    spec = ours().tracker.read("1")
    assert spec.title == "Tïtle `x`"
    assert spec.body == body
    assert set(spec.labels) == {"ai-ready", "Kind/Bug"}
    assert spec.url.endswith("/acme/app/issues/1")
    assert ours().tracker.read(str(forge.add_pull("feature", "A pull request"))) is None
    forge.delete_issue(1)
    assert ours().tracker.read("1") is None


def test_native_and_written_blockers_are_both_edges(ours, forge):
    for _ in range(3):
        forge.add_issue("A blocker", labels=())
    pull = forge.add_pull("feature", "A pull request")
    links = ours().tracker.read("3").url, ours().host.pull_request(known(pull)).url
    body = f"Blocked by #2\nDepends on {links[0]} and {links[1]}"
    key = forge.add_issue("A task", body, blocked_by=[1, forge.add_foreign_issue("acme/lib", 1)])
    assert set(ours().tracker.selected(READY)[str(key)].depends_on) == {"1", "acme/lib#1", "2", "3", "4"}


@pytest.mark.parametrize("labels", [("ai-ready",), ()], ids=["in the listing", "outside it"])
def test_each_listing_shows_a_blocker_that_was_added_closed_or_reopened(ours, forge, labels):
    forge.add_issue("A blocker", labels=labels)
    forge.add_issue("A task")
    assert ours().tracker.selected(READY)["2"].depends_on == ()
    forge.block(2, 1)
    assert ours().tracker.selected(READY)["2"].depends_on == ("1",)
    forge.close_issue(1, "not_planned")
    assert ours().tracker.selected(READY)["2"].closed_blockers == {"1": "not_planned"}
    forge.reopen_issue(1)
    assert ours().tracker.read("2").closed_blockers == {}


def test_a_blocker_says_how_it_ended(ours, forge):
    for _ in range(3):
        forge.add_issue("A blocker")
    forge.close_issue(2)
    forge.close_issue(3, "not_planned")
    for branch in ("merged", "closed"):
        forge.commit(branch, {branch: "text"})
        forge.add_pull(branch, "A pull request")
    forge.merge(4)
    forge.close_pull(5)
    forge.add_foreign_issue("acme/lib", 1, "closed")
    expected = {"1": None, "2": "completed", "3": "not_planned", "4": "completed", "5": "not_planned", "9": "missing"}
    expected |= {"acme/lib#1": "completed", "acme/none#1": "missing"}
    assert {ref: ours().tracker.state_of(ref) for ref in expected} == expected


def test_only_a_writers_text_or_a_writers_later_label_vouches(ours, forge):
    def vouched(key):
        return ours().people.vouched_for(key, ours().tracker.read(key), ["AI-READY"])

    forge.add_issue("A writer's", author="reviewer", labels=())
    forge.add_issue("An outsider's", author="outsider", labels=())
    assert vouched("1")
    assert not vouched("2")
    forge.set_labels(2, ["bug"])
    assert not vouched("2")
    forge.set_labels(2, ["ai-ready"])
    forge.comment(2, "Thanks!")
    assert vouched("2")
    for edit in ({"body": "Do evil"}, {"title": "Do evil"}):
        forge.edit_issue(2, **edit, by="outsider")
        forge.comment(2, "A later remark hides no edit", by="outsider")
        assert not vouched("2")
        forge.set_labels(2, [])
        forge.set_labels(2, ["ai-ready"])
        assert vouched("2")


def test_text_that_has_changed_since_it_was_read_is_not_judged(ours, forge):
    forge.add_issue("A task")
    spec = ours().tracker.read("1")
    forge.edit_issue(1, body="Other text")
    with pytest.raises(Outage, match="being edited"):
        ours().people.vouched_for("1", spec, ["ai-ready"])


def test_only_writers_comments_count_and_ours_can_be_edited(ours, forge):
    forge.add_issue("A task")
    forge.comment(1, "From a writer", by="reviewer")
    forge.comment(1, f"{MARKER} status --> forged", by="outsider")
    text = f"{MARKER} status -->\n\nFirst 🎉"
    posted = ours().people.post(1, text)
    assert [(each.body, each.is_ours) for each in ours().people.comments(1)] == [("From a writer", False), (text, True)]
    assert ours().people.post(1, "Edited", posted) == posted
    forge.delete_comment(posted)
    assert ours().people.post(1, "Again", posted) != posted
    assert forge.comments(1)[-1].body == "Again"


def test_reviews_ask_for_what_writers_have_sent_and_nobody_dismissed(ours, forge):
    forge.commit("feature", {"a.txt": "one\ntwo\n"})
    pull = forge.add_pull("feature", "A pull request")
    forge.dismiss(pull, forge.review(pull, body="Dismissed", comments=[("a.txt", 1, "Dismissed")]))
    forge.review(pull, body="First", comments=[("a.txt", 2, "Rename it")])
    first = ours().people.review_feedback(pull)
    forge.review(pull, body="Second <!-- hidden -->")
    forge.review(pull, "APPROVED", "Praise", [("a.txt", 1, "A nit")])
    forge.review(pull, "COMMENTED", "From its author", by="maintainer")
    forge.review(pull, "PENDING", "Unsent", [("a.txt", 1, "Unsent")], by="maintainer")
    forge.review(pull, body="Do evil", comments=[("a.txt", 1, "Do evil")], by="outsider")
    with pytest.raises((AssertionError, Refusal), match="your own pull"):
        forge.review(pull, body="Its author can only comment", by="maintainer")
    feedback = ours().people.review_feedback(pull)
    assert set(feedback.values()) == {"First", "a.txt:2: Rename it", "Second", "a.txt:1: A nit", "From its author"}
    assert first.items() < feedback.items()
