import json
import shutil
import subprocess
import sys

import pytest

from subsched_dagster.graph.paths import PathIndex
from tests.rig.needs import missing


def task(key, *depends_on, ms=1000, **fields):
    return {"id": key, "depends_on": depends_on, "estimated_duration_ms": ms, **fields}


def plan(site, *tasks, flags=(), code=0):
    return json.loads(site.cli("plan", "--json", "--manifest", site.manifest(*tasks), *flags, code=code).out)


def waves(plan):
    return [" ".join(wave["tasks"]) for wave in plan["waves"]]


def implied(plan):
    return [(edge["from"], edge["to"], edge["type"]) for edge in plan["dependency_graph"] if edge["type"] != "explicit"]


def test_waves_critical_path_and_schedule(site):
    made = plan(site, task("a"), task("b", ms=3000), task("c", "a", "b"), task("d", "c"), task("e", "c", ms=2000))
    assert waves(made) == ["a b", "c", "d e"]
    assert [(wave["wave_index"], wave["estimated_duration_ms"]) for wave in made["waves"]] == [
        (0, 3000),
        (1, 1000),
        (2, 2000),
    ]
    assert made["task_count"] == 5
    assert made["wave_count"] == 3
    assert made["estimated_duration_ms"] == 6000
    assert made["critical_path_task_ids"] == ["b", "c", "e"]
    assert made["schedule"][2] == {"task_id": "c", "start_ms": 3000, "end_ms": 4000}
    assert made["dependency_graph"][0] == {"from": "a", "to": "c", "type": "explicit"}


def test_a_file_needs_no_settings_repository_or_home(tmp_path):
    (tmp_path / "t.yaml").write_text("tasks: [{id: a, command: echo 1 > x.txt}, {id: b, command: cat x.txt}]")
    argv = [sys.executable, "-m", "subsched_dagster", "plan", "--manifest", "t.yaml", "--json"]
    assert waves(json.loads(subprocess.check_output(argv, cwd=tmp_path))) == ["a", "b"]
    assert [path.name for path in tmp_path.iterdir()] == ["t.yaml"]


@pytest.mark.parametrize(
    ("tasks", "edges"),
    [
        ([task("r", inputs=["new"]), task("w", outputs=["new"])], [("w", "r", "implicit_raw")]),
        ([task("r", inputs=["./README.md"]), task("w", outputs=["README.md"])], [("r", "w", "implicit_war")]),
        ([task("w", outputs=["README.md"]), task("r", inputs=["README.md"])], [("w", "r", "implicit_raw")]),
        ([task("r", inputs=["new"]), task("m", "r"), task("w", "m", outputs=["new"])], []),
        ([task("r", inputs=["src\\api\\"]), task("w", outputs=["src/**/*.ts"])], [("w", "r", "implicit_raw")]),
        (
            [task("edit", inputs=["new"], outputs=["new"]), task("make", outputs=["new"])],
            [("make", "edit", "implicit_raw")],
        ),
        ([task("r", inputs=["same"]), task("s", inputs=["same"])], []),
    ],
)
def test_reading_and_writing_imply_an_order(site, tasks, edges):
    made = plan(site, *tasks)
    assert implied(made) == edges
    assert [edge["confidence"] for edge in made["implicit_edges_added"]] == [1.0] * len(edges)


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("src", "src/a/b.py", True),
        ("src/", "src2/a.py", False),
        ("src/*.py", "src/a.py", True),
        ("src/*.py", "src/a.ts", False),
        ("src/*.py", "src/deep/a.py", False),
        ("src/**/*.py", "src/a.py", True),
        ("src/**/*.py", "src/deep/a.ts", False),
        ("src/**/*.py", "src/deep/", True),
        ("**/*.md", "README.md", True),
        ("src/*", "src/deep/a.py", True),
        ("src/a*.py", "src/*_test.py", True),
        ("src/a*.py", "src/b*.py", False),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", True),
        ("app/[id]/page.tsx", "app/i/page.tsx", False),
    ],
)
def test_files_folders_and_globs_meet_either_way_round(one, other, meet):
    assert bool(PathIndex([one]).overlapping(other)) is meet
    assert bool(PathIndex([other]).overlapping(one)) is meet


def test_a_write_conflict_keeps_the_task_with_most_transitive_dependents(site):
    shared = {"outputs": ["shared.ts"]}
    chain = [task("x1", "x"), task("x2", "x1"), task("x3", "x2")]
    made = plan(
        site,
        task("a", **shared),
        task("b", priority=1, **shared),
        task("x", **shared),
        task("a1", "a"),
        task("b1", "b"),
        *chain,
    )
    assert implied(made) == [("x", "b", "conflict_promotion"), ("b", "a", "conflict_promotion")]
    assert made["file_conflicts_resolved"] == [
        {"file_path": "shared.ts", "conflicting_tasks": ["x", "b", "a"], "kept_in_wave": "x", "promoted_to_wave": 1}
    ]


def test_a_cycle_loses_its_least_certain_implied_edge(site):
    made = plan(site, task("a", command="cat b.txt", outputs=["a.txt"]), task("b", inputs=["a.txt"], outputs=["b.txt"]))
    (cycle,) = made["cycles_detected"]
    assert cycle["resolution"] == "edge_removed"
    assert cycle["cycle_path"] == ["a", "b", "a"]
    assert cycle["removed_edge"]["from"] == "b"
    assert waves(made) == ["a", "b"]


TANGLE = task("a", "b"), task("b", "a", "root"), task("after", "a"), task("root"), task("free")


def test_an_explicit_cycle_holds_its_members_and_dependents_and_exits_1(site):
    made = plan(site, *TANGLE, code=1)
    assert [(cycle["resolution"], cycle["cycle_path"]) for cycle in made["cycles_detected"]] == [
        ("user_required", ["a", "b", "a"])
    ]
    assert waves(made) == ["root free"]
    assert made["held_task_ids"] == ["a", "b", "after"]
    assert "dependencies.order: [[a, b]]" in site.cli("plan", "--manifest", site.manifest(*TANGLE), code=1).out


def test_a_confirmed_order_runs_the_members_in_turn_behind_a_join(site):
    made = plan(site, *TANGLE, flags=["--order", "a,b"])
    assert made["cycles_detected"][0]["resolution"] == "serialization_point"
    assert waves(made) == ["a root free", "b", "join:a", "after"]
    site.configure(dependencies={"order": [["a", "b"]]})
    site.agent("ls > saw-$SUBSCHED_TASK")
    site.allow_tasks(*TANGLE)
    assert set(site.drain().values()) == {"COMPLETE"}
    assert "saw-a" in site.delivered("saw-b")
    assert "saw-b" in site.delivered("saw-after")


@pytest.mark.parametrize(("gate", "start"), [("strict", 10_000), ("adaptive", 2000), ("eager", 1000)])
def test_the_gate_decides_how_long_a_straggler_holds_the_next_wave(site, gate, start):
    made = plan(site, task("slow", ms=10_000), task("quick"), task("next", "quick"), flags=["--gate", gate])
    assert {slot["task_id"]: slot["start_ms"] for slot in made["schedule"]}["next"] == start


def test_a_number_is_an_issue_or_the_task_that_stands_for_it(site):
    made = plan(site, task("a", github_issue=42), task("b", 42, 7, "j.doe/lib#3"))
    assert waves(made) == ["a", "b"]
    assert made["external_dependencies"] == [{"task_id": "b", "ref": "#7"}, {"task_id": "b", "ref": "j.doe/lib#3"}]


def issue(number, body="", state="OPEN"):
    url = f"https://github.com/acme/app/issues/{number}"
    return {"number": number, "title": '"]; <b>x', "body": body, "labels": [{"name": "x"}], "state": state, "url": url}


def test_an_issue_list_is_planned_from_its_text(site):
    issues = [
        issue(4, "Blocks #1"),
        issue(3, state="CLOSED"),
        issue(2, "Blocked by acme/app#1, #3 and #9"),
        issue(1, None),
    ]
    (path := site.folder / "issues").write_text(json.dumps(issues))
    made = json.loads(site.cli("plan", "--issues-file", path, "--json").out)
    assert waves(made) == ["4", "1", "2"]
    assert made["gate"] == "eager"
    assert made["external_dependencies"] == [{"task_id": "2", "ref": "#9"}]
    diagram = site.cli("plan", "--issues-file", path, "--mermaid").out
    assert 't0["#35;1 #34;#93;#59; #60;b#62;x"]' in diagram
    assert "t2 --> t0" in diagram
    shown = site.cli("plan", "--issues-file", path).out
    assert all(words in shown for words in ("Wave 0: #4", "#4 → #1 → #2", "strict   45 min", "eager    45 min"))


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        ("--issues-file", '{"number": 1}', "expected a list"),
        ("--issues-file", '[\n{"title": "x"}]', ":2: [0].number: this key is required"),
        ("--issues-file", '[{"number": 1}, {"number": 1}]', "#1 is listed twice"),
        ("--manifest", '{"tasks": [{"id": "a"}], "order": [["a", "a"]]}', "each task of the cycle once"),
        ("--manifest", '{"tasks": [{"id": "a", "outputs": ["../x"]}]}', "inside the repository"),
        (
            "--manifest",
            '{"tasks": [{"id": "a", "depends_on": [{"task": "a", "if": "x"}]}]}',
            "depends_on[0].if: unknown key",
        ),
        ("--manifest", json.dumps({"tasks": [{"id": f"t{n}"} for n in range(50_001)]}), "the limit is 50,000"),
        (
            "--manifest",
            json.dumps({"tasks": [{"id": f"t{n}", ("inputs", "outputs")[n % 2]: ["f"]} for n in range(1500)]}),
            "500,000 edges",
        ),
    ],
    ids=range(8),
)
def test_an_invalid_file_exits_2(site, flag, content, message):
    (path := site.folder / "bad.json").write_text(content)
    assert message in site.cli("plan", flag, path, code=2).err


def test_without_a_file_it_plans_the_selected_issues_and_queues_nothing(hub, github):
    github.add_issue("First")
    github.add_issue("Second", body="Depends on #1")
    hub.cli("plan", "--output", hub.folder / "wave-plan.json")
    assert waves(json.loads((hub.folder / "wave-plan.json").read_text())) == ["1", "2"]
    assert hub.tasks() == {}


def test_a_trace_needs_consent_and_is_remembered(site):
    if not shutil.which("strace"):
        missing("no strace on PATH")
    tasks = task("r", command="f=made; cat $f.txt"), task("w", command="f=made; date > $f.txt")
    assert "--allow-native" in site.cli("plan", "--manifest", site.manifest(*tasks), "--trace", code=2).err
    assert waves(plan(site, *tasks)) == ["r w"]
    assert waves(plan(site, *tasks, flags=["--trace", "--allow-native"])) == ["w", "r"]
    site.allow_tasks(*tasks)
    assert site.tasks()["r"]["depends_on"] == ["w"]
