import pytest

from subsched_dagster.errors import InvalidInput
from subsched_dagster.operations.query import read_query
from tests.rig.site import CONSENT


@pytest.mark.parametrize(
    ("query", "selection", "repo"),
    [
        ("Execute all open issues", "all open issues", None),
        ("  run EVERYTHING, please!", "all open issues", None),
        ("Run all open issues in acme/app2.", "all open issues", "acme/app2"),
        ("https://github.com/acme/app", "None", "acme/app"),
        ("Work on #3, #1 and 12", "issues #1, #3, #12", None),
        ("issues 3-6 and 12", "all open issues among #3-#6, #12", None),
        ("run issues from #3 to #9 except 5 and 7\u20138", "all open issues among #3-#9, except #5, #7-#8", None),
        ("all open issues except #7 in acme/app", "all open issues, except #7", "acme/app"),
        ("1, 2, 3 but not 2", "issues #1, #3", None),
        ("all issues labelled backend and v2", "issues labelled backend and v2", None),
        ("issues labeled \u201cgood first issue\u201d except 4", "issues labelled good first issue, except #4", None),
        ("issues with the area/db label in acme/app", "issues labelled area/db", "acme/app"),
        ("Execute AI-Ready issues.", "issues labelled AI-Ready", None),
        ("issues labelled bug, please", "issues labelled bug", None),
        ("all open issues in acme/app except 7", "all open issues, except #7", "acme/app"),
        ("GitHubのopen issueをすべて実行", "all open issues", None),
        ("acme/app の ai-ready を実行", "issues labelled ai-ready", "acme/app"),
        ("issue #1, #2 を実行", "issues #1, #2", None),
        ("label:bug", "issues labelled bug", None),
        ("すべてのオープンなissueを実行して", "all open issues", None),
        ("acme/appの#1と\uff032を実行", "issues #1, #2", "acme/app"),
        ("#7以外のすべてのissueを実行", "all open issues, except #7", None),
        ("bugラベルのissueを実行", "issues labelled bug", None),
    ],
)
def test_what_is_understood(query, selection, repo):
    reading = read_query(query, ["ai-ready"])
    assert str(reading.selection) == selection
    assert reading.repo == repo


@pytest.mark.parametrize(
    "query",
    [
        *("", "run", "do not run #3", "all closed issues", "run 3 issues", "the first 3", "all issues above 10"),
        *("issues from 10", "between 1 and 5", "9-3", "#0", "1-99999", "all except the hard ones", "except 4", "1.5"),
        *("issues labelled a or b", "all issues except ai-ready", "#1 except #1", "all issues, 4", "a/b and c/d"),
        *("all issues for 2026-12-25", "v2", "1/2", "all " * 600, "all issues without label bug", "#3は実行しない"),
        *("all issues except 1 except 2 but 3", "all of the issues on 5 and"),
        *("all issues but only #5", "all open issues except #7 and run #9", "issues 1-6 w/o 5", "issue 5 and on"),
        *("ai-ready area/backend issues", "area/backend issues", "run 5 github issues", "fix 3 of the issues", "1...5"),
        *("run 2 ai-ready issues", "start from issue 10", "issue 1,234", "run 3 of 5", "issues labelled bug and #5"),
        *("ai-ready issues and #12", "all issues and 3-5", "issues labelled sprint 12", "issues with no label"),
    ],
)
def test_what_could_mean_something_else_is_refused(query):
    with pytest.raises(InvalidInput, match="is not understood"):
        read_query(query, ["ai-ready"])


def test_run_echoes_the_selection_and_a_range_passes_over_what_is_not_an_open_issue(hub, github):
    for number in range(1, 5):
        github.add_issue(f"Task {number}", labels=())
    said = hub.cli("run", "Execute issues 2-9 except #3", "--dry-run").out
    assert "Understood: all open issues among #2-#9, except #3 in acme/app." in said
    assert hub.tasks().keys() == {"2", "4"}
    assert "The flags win" in hub.cli("run", "all open issues", "--issues", 1, "--dry-run").out
    assert "is not understood" in hub.cli("run", "the easy issues", *CONSENT, code=2).err
    assert hub.tasks().keys() == {"1", "2", "4"}
