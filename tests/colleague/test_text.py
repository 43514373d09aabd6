"""What is made of people's and agents' text, with no forge."""

import random
import re

import pytest
from markdown_it import MarkdownIt

from subsched_dagster.forges.markup import picture_links, visible
from subsched_dagster.forges.remarks import asks_for_something, command_in
from subsched_dagster.forges.rendering import as_text, indented, rendered
from subsched_dagster.forges.shared.description import updated
from subsched_dagster.forges.template import in_template
from subsched_dagster.text import closing_reference

ACTIVE = [
    *("@team", "@&#116;eam", "&commat;team", "\\@team", "Fixes #7", "fixes \\#7", "fix**es** #7", "closes &#35;7"),
    *("fixes [it](https://example.test/a/b/issues/7)", "<img src=https://x.test/a>", "<details>", "<!-- open"),
    *("![a](https://x.test/a)", "![a][r]\n\n[r]: https://x.test/a", "!![a](https://x.test/a)", "\\\\![a](b)", "<?php"),
    *("```", "~~~~\ncode", "- ```\n  code", "> ```", "`", "``<b>`", "| `<b>` |\n|-|\n| `a|<i>` |", "/lgtm", "\t<b>"),
]


def shown(markdown):
    return MarkdownIt().enable("table").render(markdown)


def assert_inert(markdown):
    page = shown(f"{markdown}\n\n## After")
    assert page.endswith("<h2>After</h2>\n")
    assert not re.search(r"<(img|details|b|i|!--|\?php)\b", page)
    words = re.sub(r"<[^>]+>", "", re.sub(r"<code.*?</code>", " ", page, flags=re.DOTALL))
    assert not re.search(r"(?<!\w)@\w|^/lgtm\s", words, re.MULTILINE)
    assert closing_reference(words) is None


@pytest.mark.parametrize("text", ACTIVE)
def test_nothing_in_an_agents_text_acts(text):
    assert_inert(rendered(f"Before\n\n{text}"))


def test_nor_in_any_mixture():
    chance = random.Random(18)
    for _ in range(300):
        text = "".join(chance.choice(ACTIVE) + chance.choice(["", " ", "\n", "\n\n"]) for _ in range(4))
        assert_inert(chance.choice([rendered, indented, as_text])(text))


@pytest.mark.parametrize(
    "markdown",
    [
        "## Why\n\n1. **One**, see [this](https://example.test/a?b=1&c=2) and #7\n2. `<b>` if a < b",
        "Run `npm i @types/node`.\n\n```python\n@dataclass\nclass A: ...\n```",
        "```html\n<img src='a'>\n![a](b)\n```",
        "| a | b |\n|-|-|\n| 1 | 2 |\n\n- [x] Done <https://example.test>",
    ],
)
def test_ordinary_markdown_stays_as_it_is(markdown):
    assert rendered(markdown) == markdown


def test_html_shows_as_text_and_an_image_as_a_link():
    page = shown(rendered("A List<int>, and ![it](https://x.test/a)"))
    assert page == '<p>A List&lt;int&gt;, and <a href="https://x.test/a">it</a></p>\n'


def test_a_link_with_an_at_sign_still_leads_there():
    assert rendered("See https://x.test/package/@scope/pkg") == "See https://x.test/package/%40scope/pkg"


def test_a_files_name_is_no_markup():
    assert shown(as_text("in __init__.py, a_b.py and *.md")) == "<p>in __init__.py, a_b.py and *.md</p>\n"


@pytest.mark.parametrize(
    ("summary", "template", "text"),
    [
        ("It.", "## Description\n<!-- Say it -->\n\n## Risk\n- [ ] Low", "## Description\n\nIt.\n\n## Risk\n- [ ] Low"),
        ("## Risk:\nLow.", "## Risk\n\n## How to test", "## Risk:\nLow.\n\n## How to test"),
        ("It.", "# What type is it?\n\n# Description", "# What type is it?\n\n# Description\n\nIt."),
        ("It.", "- [ ] I asked @team", "It.\n\n- [ ] I asked @\u200bteam"),
    ],
)
def test_a_summary_takes_the_templates_form(summary, template, text):
    assert in_template(summary, template) == text


def test_a_persons_tick_neither_stops_an_update_nor_is_lost():
    old, new = {"summary": "CSV\n- [ ] Read"}, {"summary": "JSON\n- [ ] Read"}
    assert updated("CSV\r\n- [x] Read\r\n\r\nMine", old, new) == "JSON\n- [x] Read\r\n\r\nMine"


@pytest.mark.parametrize(
    "text",
    [
        *("Thanks!", "LGTM 👍", "Looks good to me, thank you.", "+1", ":tada:", "Thanks for the quick fix!", "Danke"),
        *("> Rename it\n\nNice, merging later", "@reviewer can you look at this?", "cc @org/team", "/retest"),
        *("What do you think, @reviewer?", "@codex review", "Thanks @reviewer"),
        *("Thanks for working on this!", "Tested locally, works for me", "Thank you, this is really helpful"),
        *("Thanks, I'll review this tomorrow", "Looks good. @bob can you take a second look?", "/assign @bob\n/lgtm"),
        *("Exactly what I needed, thanks", "What do you think @bob?"),
    ],
)
def test_thanks_and_talk_to_others_ask_for_nothing(text):
    assert not asks_for_something(text, "maintainer")


@pytest.mark.parametrize(
    "text",
    [
        *("Thanks! Please rename it.", "Why this?", "This is not good", "Fix this, thanks", "Yes please", "Is it ok?"),
        *(
            "Rename it. cc @reviewer",
            "@subsched rename it",
            "@night-bot rename it",
            "Use `@cache` here",
            "名前を変えて",
        ),
        *("/usr/bin is wrong", "Nice\n```\nx = 1\n```", "@reviewer is right, @subsched do that", "Add @property to it"),
        *(
            "@Override is missing here",
            "/tmp is read-only in prod, use tempfile",
            "Should this use @cache?",
            "-1",
            "👎",
        ),
        *("@types/node should be a devDependency", "@bob is right, rename it", "Much work needed, thanks"),
    ],
)
def test_anything_else_does(text):
    assert asks_for_something(text, "night-bot[bot]")


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/subsched retry", ("retry", "")),
        (" /Subsched Approve.", ("approve", "")),
        ("`/subsched pick 2`", ("pick", "2")),
        ("Hm.\n/subsched resolve: red\nand blue", ("resolve", "red\nand blue\n\nHm.")),
        ("/subsched", ("", "")),
        ("> /subsched cancel", None),
        ("```\n/subsched cancel\n```", None),
        ("Type `/subsched cancel` to stop it", None),
        ("/subsched/issue-1 is the branch", None),
    ],
)
def test_a_command_starts_a_line_of_ones_own(text, command):
    assert command_in(text) == command


def test_only_the_images_that_a_reader_sees_are_found():
    text = '![a](/a.png) <img alt="b" src="/attachments/b"> `![c](/c.png)` <!-- ![d](/d.png) -->'
    assert picture_links(visible(text)) == ["/a.png", "/attachments/b"]
