"""Files as people type them: the text is kept, or the refusal names the line, the cause and the cure."""

import json
import re
from pathlib import Path

import pytest

from subsched_dagster.config.document import parse
from subsched_dagster.config.issue_list import IssueList
from subsched_dagster.config.manifest import MAX_TASKS, Manifest
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput
from tests.rig.site import git


def task(lines):
    return parse(Path("t.yaml"), f"tasks:\n- id: a\n  {lines}\n", Manifest).tasks[0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("description: Fix #12 in the parser", ":3: # starts a comment, so YAML drops '#12 in the parser'; put the"),
        ("description: Réparé 😀 #fff", ":3: # starts a comment, so YAML drops '#fff'"),
        ("description: Strip # comments from it", ":3: # starts a comment"),
        (
            "command: sleep 5 #5 seconds",
            ":3: # starts a comment, so YAML drops '#5 seconds'; put the whole value in quotes. If it is a comment, mo",
        ),
        ("description: Count the # of rows", ":3: # starts a comment"),
        ("description: Explain `x # y` better", ":3: # starts a comment"),
        ("description: #12 is broken", ":3: # starts a comment"),
        ("description: #12 is\n    broken", ":3: # starts a comment"),
        ("description: Fix\n    #12 too", ":4: # starts a comment"),
        ("description: Fix #12\n    and more", ":4: the # on the line above starts a comment"),
        ("run_with: agent\n  command: Paint it #fff", ":4: # starts a comment"),
        ('command: echo "a # b" > c', ":3: # starts a comment"),
        ("command: echo Fixes #12 > c", ":3: # starts a comment"),
        ("depends_on: #11", ":3: # starts a comment, so YAML drops '#11'; write an issue's number without it"),
        ("depends_on: # 11", ":3: # starts a comment"),
        ("depends_on: #build", ":3: # starts a comment"),
        ("depends_on:\n  - #3", ":4: # starts a comment"),
        ("depends_on:\n  - acme/lib #3", ":4: # starts a comment"),
        ("depends_on: [#1, #2]\n- id: b", ":3: # starts a comment, which hides the rest of the list"),
        ("depends_on: [\n    1,\n    #2\n  ]", ":5: # starts a comment"),
        ("github_issue: #12", ":3: # starts a comment"),
        ("tags:\n  - #urgent", ":4: # starts a comment"),
        ("command: ! grep x y", ":3: YAML reads a leading ! as a tag, and drops it; put the whole value in quotes"),
        ("command: ! [ -f x ]", ":3: YAML reads a leading !"),
        ("description: !!urgent thing", ":3: YAML reads a leading !"),
        ("description: &nbsp is shown", ":3: YAML reads a leading & as an anchor"),
        ("inputs:\n  - *.py", ":4: YAML reads a leading * as an alias"),
        ('inputs: ["src\\new.py"]', ":3: tasks[0].inputs[0]: inside double quotes a backslash starts an escape"),
        ('command: "grep \\d"', ":3: inside double quotes a backslash starts an escape"),
        ("description: Bug: it fails", ":3: a colon before a space"),
        ('description: "Fix" the parser', ':3: the value ends at its second "'),
        ('description: "open', ":3: a quote that is never closed"),
        ("description: `x` fails", ":3: a value cannot begin with '`'"),
        ("description: [WIP] fix", ":3: YAML reads a leading [ as a list"),
        ("command: [ -f x ]", ":3: tasks[0].command: expected text, but `[`"),
        ("description:Fix", ":3: expected `key: value`, with a space after the colon"),
        ("description: \x1b[1m", ":3: a control character (U+001B)"),
        ("description: x\n---\ntasks: []", ":4: a second document"),
        ("description: !!bool x", ": a value does not fit the !! tag"),
        ("priority: 1:30", ":3: tasks[0].priority: expected a whole number (found '1:30')"),
        ("optional: maybe", ":3: tasks[0].optional: expected true or false"),
        ("slots: 99", ":3: tasks[0].slots: expected 8 or less"),
        ("tags: []\n- {id: b, description: x, y}", ":4: tasks[1].y: unknown key; inside { } a comma ends a value"),
    ],
)
def test_yaml_that_would_lose_text_or_fail_is_refused_with_the_cause(lines, message):
    with pytest.raises(InvalidInput, match=re.escape(f"t.yaml{message}")):
        task(lines)


@pytest.mark.parametrize(
    ("lines", "key", "value"),
    [
        ("description: Fix the parser # why", "description", "Fix the parser"),
        ("description: Don't retry # it's slow", "description", "Don't retry"),
        ('description: "Fix #12" #3', "description", "Fix #12"),
        ("description: |\n    Fix #12\n    ! now", "description", "Fix #12\n! now\n"),
        ("description: Port C# to issue#3 & more!", "description", "Port C# to issue#3 & more!"),
        ("description: !!str 12", "description", "12"),
        ("command: make test # slow", "command", "make test"),
        ("command: echo 'a' #it's fine", "command", "echo 'a'"),
        ("command: &same make\n- {id: b, command: *same}", "command", "make"),
        ("depends_on: # none yet", "depends_on", ()),
        ('depends_on: ["#1", a/b#2] #3 is done', "depends_on", ("1", "a/b#2")),
        ("depends_on:\n  - 3 # 2 is done", "depends_on", ("3",)),
        ("tags: [yes, 1.10, 010, 1:30]", "tags", ("yes", "1.10", "010", "1:30")),
        ("priority: 010 #5 was too low", "priority", 10),
    ],
)
def test_comments_stay_comments_and_text_stays_as_typed(lines, key, value):
    assert getattr(task(lines), key) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("verification:\n  commands:\n  - ! grep x", ":3: YAML reads a leading !"),
        ("verification:\n  commands: ['! grep x']", ":2: verification.commands[0]: '!' is shell syntax"),
        ("verification:\n  commands: []", ":2: verification.commands: the list is empty"),
        ("dependencies:\n  extra:\n    12: #7", ":3: # starts a comment"),
        ("github:\r\n  include_labels:\r\n  - priority #1\r\n", ":3: # starts a comment"),
        ("schedule:\n  cron: */5 * * * *", ":2: YAML reads a leading *"),
    ],
)
def test_settings_are_read_as_carefully(text, message):
    with pytest.raises(InvalidInput, match=re.escape(f"s.yaml{message}")):
        parse(Path("s.yaml"), text, Settings)


def test_a_list_of_one_bad_entry_has_one_fault():
    with pytest.raises(InvalidInput) as refusal:
        parse(Path("s.yaml"), "verification: {commands: [a|b]}", Settings)
    assert len(str(refusal.value).splitlines()) == 1


def test_a_json_number_keeps_its_spelling_as_text_and_its_value_as_a_number():
    text = '{"tasks": [{"id": 1.10}, {"id": 1.1, "depends_on": [1.10], "timeout_ms": 1e3}]}'
    first, second = parse(Path("t.json"), text, Manifest).tasks
    assert first.id == "1.10"
    assert second.depends_on == ("1.10",)
    assert second.timeout_ms == 1000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", ": the file is empty"),
        ('{"tasks": [],\n}', ":1: not valid JSON at column 13: a trailing comma"),
        ('{\n// why\n"tasks": []}', ":2: not valid JSON at column 1: a comment"),
        ("{'tasks': []}", "a single or curly quote"),
        ("{tasks: []}", "a key without quotes"),
        ('{"tasks": [', "cut short"),
        ('{"tasks": [{"id": "a"} {}]}', "a comma is missing"),
        ('{"tasks": [{"id": "a", "optional": True}]}', "write true, false or null"),
        ('{"tasks": [{"id": "a", "description": "\\ud800"}]}', "half of a \\u escape pair"),
        ('{"tasks": [{"id": "\\ud83d\\ude00", "id": "b"}]}', "id: duplicate key"),
        ('[{"id": "a"}]', "expected `tasks`, with the list of tasks under it"),
        (json.dumps({"tasks": [{"id": "a"}] * (MAX_TASKS + 1)}), "too many entries; the limit is 50,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_in_json_is_named(text, message):
    with pytest.raises(InvalidInput, match=re.escape(message)):
        parse(Path("t.json"), text, Manifest)


def test_one_issue_in_place_of_a_list_is_told_the_command():
    with pytest.raises(InvalidInput, match="expected a list, as `gh issue list"):
        parse(Path("i.json"), '{"number": 1}', IssueList)


def test_an_issue_in_an_unknown_state_is_not_taken_for_closed():
    with pytest.raises(InvalidInput, match="state: expected OPEN or CLOSED"):
        parse(Path("i.json"), '[{"number": 1, "state": "opened"}]', IssueList)


def test_a_task_with_only_an_id_gets_a_warning(site):
    (path := site.folder / "t.yaml").write_text("tasks: [{id: bare}, {id: told, description: Do it}]")
    warning = "Warning: bare has no description, command or github_issue"
    planned = site.cli("plan", "--json", "--manifest", path)
    assert warning in planned.err
    assert json.loads(planned.out)["task_count"] == 2
    assert warning in site.cli("run", "--dry-run", "--manifest", path).out
    assert warning in site.cli("allow", "--allow-native", "--manifest", path).out


def test_a_sha256_repository_is_refused_by_name(site):
    (site.root / ".git").rename(site.folder / "old.git")
    git(site.root, "init", "-q", "--object-format=sha256")
    git(site.root, "commit", "-q", "--allow-empty", "-m", "Start")
    refusal = "is a SHA-256 repository"
    assert refusal in site.cli("init", "--force", code=2).err
    assert refusal in site.cli("doctor", code=1).out
    assert refusal in site.cli("run", "--allow-native", "--manifest", site.manifest("a"), code=2).err
    assert refusal in site.cli("allow", "--allow-native", "--manifest", site.manifest("a"), code=2).err
    assert site.tasks() == {}
