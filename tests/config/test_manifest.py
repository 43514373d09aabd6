import pytest

from subsched_dagster.config.manifest import load_manifest

JSON = '{\n\t"version": 1.0,\n\t"tasks": [\n\t\t{"id": "a"},\n\t\t{"task_id": "b", "depends_on": ["a"]}\n\t]\n}\n'
YAML = "version: 1.0\ntasks:\n  - id: a\n    depends_on:\n  - task_id: b\n    depends_on: [a]\n"


@pytest.mark.parametrize(("name", "text"), [("t.json", JSON), ("T.JSON", JSON), ("t.yaml", YAML), ("t.yml", YAML)])
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_json_and_yaml_load_alike(tmp_path, name, text, save):
    (tmp_path / name).write_bytes(save(text).encode())
    assert [(task.id, task.depends_on) for task in load_manifest(tmp_path / name).tasks] == [("a", ()), ("b", ("a",))]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.json", JSON.replace('["a"]', '["c"]'), ":5: tasks[1].depends_on[0]: unknown dependency 'c'"),
        ("t.json", JSON.replace('"id": "a"', '"id": "a", "id": "c"'), ":4: id: duplicate key"),
        ("t.json", JSON.replace("]}", "]},"), "not valid JSON"),
        (
            "t.json",
            JSON.replace("depends_on", "dependsOn"),
            ":5: tasks[1].dependsOn: unknown key; did you mean depends_on",
        ),
        ("t.json", "[" * 100_000, "nested too deeply"),
        ("t.yaml", YAML.replace("[a]", "[b]"), ":6: tasks[1].depends_on[0]: b depends on itself"),
        ("t.yaml", "tasks:\n- id: a\n- id: A\n", ":3: tasks[1].id: duplicate of the id a"),
        ("t.yaml", "tasks:\n- description: x\n", ":2: tasks[0].id: this key is required"),
        ("t.yaml", "tasks:\n- id: 42\n", ":2: tasks[0].id: a bare number names an issue"),
        ("t.yaml", "tasks:\n- {id: a, run_with: shell}\n", ":2: tasks[0].run_with: a shell task needs a command"),
        ("t.yaml", "", ":1: top level: the file is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_exits_2_and_queues_nothing(site, name, text, message):
    (site.folder / name).write_text(text)
    assert message in site.cli("run", "--dry-run", "--manifest", site.folder / name, code=2).err
    assert site.tasks() == {}


@pytest.mark.parametrize("key", ["../x", "a/b", "a b", "-a", ".a", "a..b", "a.lock", "a.", "", "é", "a\n", "x" * 65])
def test_an_id_that_is_unsafe_as_a_path_or_branch_is_refused(site, key):
    assert (
        "an id names a folder and a branch"
        in site.cli("run", "--dry-run", "--manifest", site.manifest(key), code=2).err
    )


def test_a_missing_manifest_is_named(site):
    assert "nowhere.json: No such file" in site.cli("run", "--dry-run", "--manifest", "nowhere.json", code=2).err
