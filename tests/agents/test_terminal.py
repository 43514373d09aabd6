"""Reading the screen of `claude setup-token`, whose frames vary with how quickly the login service answers."""

import json
from pathlib import Path

import pytest

from subsched_dagster.agents.claude.terminal import screen_after

# Claude Code 2.1.358 against the stand-in, which refused the code so quickly that the error was drawn over the prompt.
REFUSED = "".join(json.loads(Path(__file__).with_name("refused_code.json").read_bytes())).encode()


def test_an_error_drawn_over_the_prompt_is_read_whole():
    assert b"That cod\x1b" in REFUSED
    assert screen_after(REFUSED).splitlines()[-3:] == [
        " ✘ OAuth error: That code wasn't accepted. It may be incomplete, expired, already used, or from an earlier"
        " sign-in attempt. Sign in again to get a new code.",
        "",
        " Press Enter to retry",
    ]


@pytest.mark.parametrize(
    ("output", "screen"),
    [
        ("Use this token\rsk-ant-oa\x1b[1C01-made-up", "sk-ant-oat01-made-up"),
        ("a\x1b[<ub\x1b[?4mc\x1b[>4md\x1b[?6ne", "abcde"),
        ("\x1b]8;id=1;https://a.test\x07link\x1b]8;;\x1b\\", "link"),
        ("✅ ok\rx", "x ok"),
        ("cut\x1b[?20", "cut"),
        ("w" * 1500, "w" * 1500),
    ],
    ids=["kept cell", "private sequences", "hyperlink", "half a wide character", "cut sequence", "long line"],
)
def test_the_screen_holds_what_a_person_would_see(output, screen):
    assert screen_after(output.encode()) == screen
