"""The globs of `protected_paths` and `competition.junit_report` mean what they meant in 1.0.0."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from subsched_dagster.workspace.guards import covers


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("subsched.yaml", ["subsched.yaml", "SubSched.YAML"], ["docs/subsched.yaml", "subsched.yaml.old"]),
        (".circleci/", [".circleci/a/b.yml", ".circleci"], [".circleci2/a", "sub/.circleci/a"]),
        ("*.md", ["a.md", "a.md/b"], ["docs/a.md"]),
        ("docs/*", ["docs/a", "docs/a/b"], ["docs"]),
        ("**/AGENTS.md", ["AGENTS.md", "a/b/agents.md", "a\nb/AGENTS.md"], ["MY-AGENTS.md"]),
        ("a/**/b", ["a/b", "a/x/y/b"], ["a/xb"]),
        ("src/**.py", ["src/a.py", "src/a/b/c.py"], ["src/a.pyc", "a.py"]),
        ("**", ["a", "a/b"], []),
        ("v?.txt", ["v1.txt"], ["v.txt", "v/.txt"]),
        ("app/[id]/", ["app/[id]/page.tsx"], ["app/i/page.tsx"]),
        ("!keep", ["!keep"], ["keep"]),
        ("#notes", ["#notes"], ["notes"]),
    ],
)
def test_what_a_glob_covers(pattern, matched, unmatched):
    assert [path for path in matched + unmatched if covers(pattern, path)] == matched


def covered_in_1_0_0(pattern, path):
    expression = re.escape(pattern.rstrip("/")).replace(r"\*\*/", "(?:[^/]+/)*").replace(r"\*\*", ".+")
    expression = expression.replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    return re.match(f"{expression}(?:/|$)", path, re.IGNORECASE) is not None


def paths(*pieces):
    return st.lists(st.lists(st.sampled_from(pieces), min_size=1, max_size=3).map("".join), min_size=1, max_size=3)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(paths("a", "B", "[", "]", " ", "*", "**", "?").map("/".join), paths("a", "b", "[", "]", " ").map("/".join))
@example("a**/b", "ab")
def test_every_glob_covers_what_it_did_in_the_first_release(pattern, path):
    assert covers(pattern, path) == covered_in_1_0_0(pattern, path)
