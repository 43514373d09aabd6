import subprocess
import sys

import pytest

from subsched_dagster.graph.issue_text import IssueText, read_issue

BLOCKED = [
    ("Blocked by #1", "1"),
    ("depends on: #1, #2 and #3", "1 2 3"),
    ("Blocked-By: #2 #3", "2 3"),
    ("**Depends on** #1", "1"),
    ("**Blocked by:** #2", "2"),
    ("Intro.\r\n\r\n- Depends on #3\r\n", "3"),
    ("This one depends on #2. See #1 for background.", "2"),
    ("## Blocked by\n\n- #1\n- [ ] #2 the schema, first raised in #3\n\n## Notes\n\n- #4", "1 2"),
    ("### Dependencies\n\n#2, #3", "2 3"),
    ("Blocked by https://github.com/acme/app/issues/3", "3"),
    ("Blocked by acme/app#2", "2"),
    ("Depends on [#1](https://github.com/acme/app/issues/1)", "1"),
    ("Blocked by #1 (schema), #2 (client)", "1 2"),
    ("Depends on acme/lib#3", "acme/lib#3"),
    ("Depends on j.doe/lib#3", "j.doe/lib#3"),
    ("Blocked by #900", "900"),
    ("BLOCKED ON GH-7", "7"),
    ("\u26d4 **Blocked by** :warning: #1 & #2, and #1", "1 2"),
    ("Dependent on ACME/App#1", "1"),
    ("We depend on issues #1 and #2", "1 2"),
    ("Requires PR https://github.com/acme/app/pull/4/files.", "4"),
    ("Prerequisite(s): #1; #2", "1 2"),
    ("Waiting for #1 to land", "1"),
    ("This must come after #1", "1"),
    ("Needs #1 first", "1"),
    ("Depends on #1 for the schema and #2 for the client", "1 2"),
    ("Depends on #1 - schema, #2 - client", "1 2"),
    ("Depends on #1 for the schema, see #2 for more", "1"),
    ("Can't start until #1 is merged", "1"),
    ("#1 and #2 must land first", "1 2"),
    ("#1 blocks this.", "1"),
    ("Blocking issues: #1", "1"),
    ("Depends on [the schema](https://github.com/acme/lib/issues/1)", "acme/lib#1"),
    ("Blocked by ~~#1~~, #2", "2"),
    ("Blocked by #1 (see #3), #2 (no longer needed)", "1"),
    ("Blocked by #1, which depends on #2", "1"),
    ("Blocked by #1, and #2 is related", "1"),
    ("Blocked by #1 but not blocked by #2", "1"),
    ("Not blocked by #1, but depends on #2", "2"),
    ("Part of #1, depends on #2", "2"),
    ("Part of #1\ndepends on #2", "2"),
    ("#3 is the epic. This depends on #2", "2"),
    ("Blocked by #1,\n#2", "1 2"),
    ("Blocked by #1\n#2 has the details", "1"),
    ("Blocked by:\n#1\n#2\nRelated:\n#3", "1 2"),
    ("Depends on the following issues:\n\n1. Schema (#1)\n2. #2\n   - #3\n\nText\n\n- #4", "1 2"),
    ("**Blocked by**\n- [x] #1\n- ~~#2~~ see #5\n\n**Related**\n- #3", "1"),
    ("- Blocked by:\n  - #1\n  - #2\n- #3", "1 2"),
    ("## Dependencies\nThese come first:\n- #1\n### Backend\n- #2\n### Related\n- #3", "1 2"),
    ("Blocked by:\n\n<!-- one per line -->\n\n- #1", "1"),
    ("<!-- note --> Blocked by #1", "1"),
    ("<details><summary>Blocked by</summary>\n\n- #1\n\n</details>", "1"),
    ("| Field | Value |\n|-|-|\n| Blocked by | #1, #2 |\n| Related | #3 |", "1 2"),
    ("| Size | Depends on |\n|-|-|\n| S | #1 |", "1"),
    ("## Blocked by\n| Issue | Why |\n|-|-|\n| #1 | like #2 |", "1"),
    *((f"> [!{kind}]\n> Blocked by #1", "1") for kind in ("NOTE", "TIP", "IMPORTANT", "WARNING", "caution")),
    ("> [!WARNING]\r\n>\r\n> Blocked by:\r\n> - #1\r\n> > Needs #2\r\n\r\n- #3", "1"),
    ("> [!NOTE] Depends on #1\n\n> Blocked by #2", "1"),
    ("Depends on the schema work in #1", "1"),
    ("This is blocked by the bug reported in #1 and #2.", "1 2"),
    ("Depends on the new parser (#1)", "1"),
    ("Needs the `Schema` type from #1", "1"),
    ("Requires an endpoint added in #1", "1"),
    ("Depends on the schema in #1 and the client in #2", "1 2"),
    ("Blocked by #1, and the thread in #2 has more", "1"),
    ("Once #1 lands and #2 is closed, start (see #3).", "1 2"),
    ("Blocked by #1 on Linux/macOS", "1"),
    ("Blocked by:\n- Add tcp/udp #2\n- pallets/flask #1", "2 pallets/flask#1"),
    ("## Blocked by\n> [!NOTE]\n> One a line, such as #9\n\n- #1", "1"),
    ("Waiting on #1", "1"),
    ("Gated on #1", "1"),
    ("Once #1 is merged", "1"),
    ("Once #1 and #2 have landed, remove the shim.", "1 2"),
    ("Add the page after #1 lands.", "1"),
    ("When PR #1 is in, add the page", "1"),
    ("Do #1 first", "1"),
    ("Please merge #1 and #2 first, then this.", "1 2"),
    ("We need to finish #1 before this.", "1"),
    ("#1 first.", "1"),
    ("#1 goes first", "1"),
    ("Blocked by #1/#2", "1 2"),
    ("Blocked by #12/2024", "12"),
    ("Blocked by #1 in the parser and #2", "1 2"),
    ("Blocked by #12 in the main repo", "12"),
    ("Blocked by acme/lib#1/#2", "acme/lib#1 acme/lib#2"),
    *(
        (f"Blocked by #1{to}3, #5", "1 2 3 5")
        for to in ("-#", "-", "\u2013#", " - #", "..#", "..", " to #", " through #")
    ),
    ("Blocked by acme/lib#1-#2", "acme/lib#1 acme/lib#2"),
    ("Blocked by #1 - 3 tests fail without it", "1"),
    ("Blocked by #1 - #3 has the details", "1"),
    ("Blocked by acme/lib #1", "acme/lib#1"),
    ("Depends on #1 (db/schema), #2 (CLI/UX)", "1 2"),
    ("## Dependencies\n- auth/session: #1\n- #2 (search/filter)", "1 2"),
    *((f"Blocked by #1 in {pair}", "1") for pair in ("Chrome/Firefox", "staging/production")),
    ("Blocked by #1 (upstream fix needed)", "1"),
    ("Blocked by #1 (in pallets/flask)", "pallets/flask#1"),
    ("Blocked by #1 (https://github.com/pallets/flask)", "pallets/flask#1"),
    ("Once #1 is fixed, remove the workaround.", "1"),
    ("After #1 is merged, the tests need updating.", "1"),
    ("When #1 is merged, the old tests can go.", "1"),
    ("Blocked by #2 and `acme/lib` issue #1", "2 acme/lib#1"),
    *((f"Blocked by #1 {word} acme/lib.", "acme/lib#1") for word in ("in", "of", "from")),
    ("Blocked by #1 (acme/lib), #2", "acme/lib#1 2"),
    ("Blocked by #1 and #2 in the pallets/flask repo", "pallets/flask#1 pallets/flask#2"),
    ("Blocked by #1 in https://github.com/acme/lib", "acme/lib#1"),
    ("Blocked by:\n- acme/lib #1\n- #2 in acme/app", "acme/lib#1 2"),
    *((f"Blocked by #1 in {place}", "1") for place in ("src/app", "parser/lex.py", "a1/b/c", "CI/CD", "this repo")),
]
NO_EDGE = [
    "Dependencies: none. Follows the approach of #1 and #2.",
    "Write it like so:\n```\nBlocked by #1\n```",
    "Use `Depends on #2` to order work.",
    "<!-- Blocked by #3 -->",
    "> Blocked by #1\n\nThat was last month.",
    "~~Blocked by #1~~",
    "No longer blocked by #2",
    "Related to #1, part of #2",
    None,
    "Not blocked by #1",
    "This is **not** currently\nblocked by #1",
    "It doesn\u2019t depend on #1",
    "Was blocked by #1",
    "Previously blocked by:\n- #1",
    "Unblocked by #1",
    "Non-blocking: #1",
    "Might depend on #1",
    "Is this blocked by #1?",
    "Requires #123abc",
    "Needs #333333 as the background",
    "#3 depends on #4",
    "Note that #3 is blocked by #4",
    "#3 blocks #4",
    "#3 does not depend on this",
    "#3 depends on this library",
    "- [ ] #3 The parser, depends on #4",
    "| Issue | Depends on |\n|-|-|\n| #3 | #4 |",
    "Blocked by https://example.com/acme/app/issues/1",
    "Blocked by [#1](https://example.com/acme/app/issues/1)",
    "Blocked by `#1`",
    "<del>Blocked by #1</del>",
    "<!--\nBlocked by #1",
    "    Blocked by #1",
    "### Blocked by\n\n_No response_\n\n### Related\n\n#1",
    "## Dependencies\nNone, but see #1",
    "## Update the dependencies\n- #1",
    "It broke after #1 was merged",
    "> [!QUOTE]\n> Blocked by #1",
    "> > [!NOTE]\n> > Blocked by #1",
    "> [!NOTE]\n> No longer blocked by #1",
    "Does not depend on the schema work in #1",
    "The timeout depends on the setting in #1",
    "Depends on the locale, as in #1",
    "Needs a test for the bug in #1",
    "Don't do #1 first",
    "No need to do #1 first",
    "Fix #1 first-time logins",
    "Do not wait until #1 is merged",
    "This can start even when #1 is not merged",
    "Once #1 is merged, #5 can start",
    "After #1 is merged the build fails",
    "This happens when #1 is closed",
    "When #1 is closed, the bot posts twice.",
    "After #1 is merged the login page returns 500.",
    "Need to fix a regression introduced by #1.",
    "We need the stack trace from #1.",
    "Do this now; we can remove the shim once #1 is merged.",
    "This has to land first; once #1 is merged it is too late.",
    "Not blocked by #1-#3",
    "Not blocked by acme/lib #1",
]
UNREAD = [
    "Blocked by the schema work",
    "Depends on issue 12.",
    "Depends on 12",
    "Blocked by lib#1",
    "Blocked by `#1`",
    "Blocked by #1 in the other repo",
    "Blocked by https://example.com/acme/app/issues/1",
    "Might depend on #1",
    "Builds on #1",
    "Blocked by #1 (upstream)",
    "Add a workaround, to be reverted when #1 is resolved.",
    "#3 depends on #4",
    "Once the schema in #1 is merged, start.",
]
UNREMARKABLE = [
    "Blocked by #1. See #2.",
    "Blocked by #1 (no longer needed)",
    "Blocked by ~~#1~~",
    "Blocked by: none",
    "Blocked by:\n- #1",
    "No longer blocked by #2",
    "Not blocked by anything",
    "Dependencies: none. Follows the approach of #1 and #2.",
    "## Dependencies\n- requests 2\n- None, but see #1",
    "### Blocked by\n\n_No response_",
    "Requires Python 3.11 and UTF-8; related to #1",
    "The timeout depends on the network",
    "It broke after #1 was merged",
    "> Blocked by #1",
    "Use `Depends on #2` to order work.",
]
REVERSE = [
    ("Blocks #51", "", "51"),
    ("Do this before #2", "", "2"),
    ("Blocked by #1 and #2 depends on this", "1", "2"),
    ("This is blocking #1 and acme/lib#2", "", "1 acme/lib#2"),
    ("#12 depends on this", "", "12"),
    ("#1 and #2 are blocked by this issue.", "", "1 2"),
    ("Prerequisite for #1", "", "1"),
    ("Blocked by #1, blocks #2", "1", "2"),
    ("Blocked by #1, and #2 depends on this", "1", "2"),
    ("## Dependencies\n- Blocked by #1\n- Blocks #2\n- #3 depends on this", "1", "2 3"),
    ("## Dependencies\n### Blocks\n- #2", "", "2"),
]
FILES = [
    ("Files: a.py, ./src/b.py:12 and docs/", "", "a.py src/b.py docs/"),
    ("## Files\n- `a.py` (read)\n- `src/**/*.py`: call `os.path`\n## Notes\n- `b.py`", "a.py", "src/**/*.py"),
    ("**Files to change**\n- [a.py](https://github.com/o/r/blob/main/a.py)\n- [it](src/b.py)", "", "a.py src/b.py"),
    ("Affected files:\n```\nMakefile\npkg/__init__.py\nb.py  # read-only\n```", "b.py", "Makefile pkg/__init__.py"),
    ("## Files\n- pkg/__init__.py\n- src/**/*.py\n- a/*.py, b/*.py", "", "pkg/__init__.py src/**/*.py a/*.py b/*.py"),
    ("## Files\nReads:\n- a.py\n\nModify:\n- b.py", "a.py", "b.py"),
    ("## Files\n- Inputs: a.csv\n- b.py - read the config\n- c.py - reference", "a.csv c.py", "b.py"),
    ("## Files\n- `a.py`\n\n**Tests to run**\n- `tests/b.py`", "", "a.py"),
    ("### Files to read\n\na.py", "a.py", ""),
    ("## Files\n| Path | Use |\n|-|-|\n| `a.py` | read |\n| b.py | edit |", "a.py", "b.py"),
    ("## Files\nMostly client/server code, e.g. in `src/a.py`.", "", "src/a.py"),
    ("## Files\n- /etc/hosts\n- ../a.py\n- https://example.com/a.py\n- ~/a.py\n- N/A", "", ""),
    ("### Files\n\n_No response_", "", ""),
    ("The files `a.py` and `b.py` are slow", "", ""),
    ("```\nFiles: a.py\n```", "", ""),
]
HOSTILE = [
    *("[", "![", "*a", "`a", "<", "<!--", "<a ", "<?", "~~a", "(", ">", "- ", "a/", "#1 ", "#1 (", " ", "&", "{", "|"),
    *("needs #1 ", "needs ", "a\n", "- #1\n", "[a](", ". ", "a.py ", "#1 blocks this ", "needs (", ":"),
    *("once #1 ", "do #1 ", "#1-#99 ", "#1/", "a1/b #1 ", "depends on a ", "not blocked by a. ", "> [!NOTE]\n\n"),
]


@pytest.mark.parametrize(("body", "refs"), BLOCKED)
def test_blockers(body, refs):
    assert read_issue(body, "acme/app") == IssueText(blocked_by=tuple(refs.split()))


@pytest.mark.parametrize("body", NO_EDGE)
def test_mentions_that_are_no_edge(body):
    assert read_issue(body, "acme/app") == IssueText()


@pytest.mark.parametrize(("body", "blocked_by", "blocks"), REVERSE)
def test_reverse_edges(body, blocked_by, blocks):
    assert read_issue(body, "acme/app") == IssueText(tuple(blocked_by.split()), tuple(blocks.split()))


@pytest.mark.parametrize(("body", "reads", "writes"), FILES)
def test_files(body, reads, writes):
    assert read_issue(body, "acme/app") == IssueText(reads=tuple(reads.split()), writes=tuple(writes.split()))


@pytest.mark.parametrize("sentence", UNREAD)
def test_a_sentence_that_looks_like_an_edge_and_gives_none_is_reported(sentence):
    text = read_issue(f"Add the page. {sentence}", "acme/app")
    assert text.blocked_by == ()
    assert [each.sentence for each in text.unread] == [sentence]


def test_a_remark_that_could_name_a_repository_leaves_the_issue_local_and_is_reported():
    text = read_issue("Blocked by #1 (auth/login)", "acme/app")
    assert text.blocked_by == ("1",)
    assert text.unread == (("Blocked by #1 (auth/login)", ()),)


def test_an_entry_that_names_no_issue_is_reported():
    assert [each.sentence for each in read_issue("## Blocked by\n- #1\n- issue 2", "acme/app").unread] == ["issue 2"]


@pytest.mark.parametrize("body", UNREMARKABLE)
def test_what_is_read_or_denied_is_not_reported(body):
    assert read_issue(body, "acme/app").unread == ()


@pytest.mark.parametrize(("ranges", "count"), [("#1-#5000", 1), ("#3-#1", 1), ("#1-#100, #101-#200", 101)])
def test_a_range_past_the_limit_or_backwards_gives_its_first_and_is_reported(ranges, count):
    text = read_issue(f"Blocked by {ranges}", "acme/app")
    assert len(text.blocked_by) == count
    assert [each.sentence for each in text.unread] == [f"Blocked by {ranges}"]


def test_only_urls_on_the_given_host_count():
    body = "Needs https://github.com/acme/app/issues/1, https://git.example/acme/app/issues/2"
    assert read_issue(body, None, "git.example").blocked_by == ("acme/app#2",)


def test_a_plain_body_does_not_load_the_parser():
    code = (
        "import sys; from subsched_dagster.graph.issue_text import read_issue;"
        "read_issue('Fix the crash in #1.', None); assert 'markdown_it' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def longest_body(piece):
    return ("Blocked by #7\n\n## Files\nBlocked by #1 " + piece * 65_536)[:65_536]


@pytest.mark.parametrize("piece", HOSTILE)
def test_a_hostile_body_hides_no_blocker(piece):
    assert "7" in read_issue(longest_body(piece), "acme/app").blocked_by
