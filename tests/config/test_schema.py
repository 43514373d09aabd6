import json
import re
from pathlib import Path
from typing import get_args, get_origin

import pytest
import yaml
from jsonschema import Draft202012Validator
from pydantic import BaseModel

from subsched_dagster.config.compatibility import FIXED
from subsched_dagster.config.manifest import Manifest, ManifestTask, load_manifest
from subsched_dagster.config.settings import Settings, load_settings
from tests.config.test_original import SPELLINGS, leaves

ROOT = Path(__file__).parents[2]
EXAMPLES = [
    path
    for pattern in ("examples/**/*.yaml", "examples/**/*.json", "subsched_dagster/demo/*.yaml")
    for path in sorted(ROOT.glob(pattern))
    if path.name not in ("defs.yaml", "compose.yaml", "opencode.json", "work.yaml")
    and not path.is_relative_to(ROOT / "examples/kubernetes")
]


def faults(name, document):
    schema = json.loads((ROOT / f"docs/{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return [fault.message for fault in Draft202012Validator(schema).iter_errors(document)]


@pytest.mark.parametrize(("name", "flags"), [("subsched", []), ("manifest", ["--manifest"])])
def test_the_committed_schema_is_current(site, name, flags):
    remedy = f"subsched config schema {' '.join(flags)} > docs/{name}.schema.json"
    assert site.cli("config", "schema", *flags).out == (ROOT / f"docs/{name}.schema.json").read_text(), remedy


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: str(path.relative_to(ROOT)))
def test_an_example_loads_and_fits_its_schema(path):
    document = yaml.safe_load(path.read_text())
    name, load = ("manifest", load_manifest) if "tasks" in document else ("subsched", load_settings)
    assert load(path)
    assert faults(name, document) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("subsched", text) for text in SPELLINGS.values()),
        ("subsched", ""),
        ("subsched", "routing:\nbilling: {api_fallback: 'no', unknown_mode: }\nisolation: {runtime: }"),
        ("subsched", "verification: {setup: npm ci, commands: [true], timeout_seconds: 15m}\nqueue:\nagents:"),
        ("subsched", "agents: {claude: {reserve: 20%, enabled: 'yes'}, codex: }\ngithub: {base_branch: 1.10}"),
        ("subsched", "dependencies: {extra: {'7': 8, '9': ['#1', a/b#2]}, order: [[1, 2]]}"),
        ("subsched", "schedule: {cron: 0 22 * * *, window: 1h30m}\nnotifications: {enabled: on, urls: 'ntfy://x'}"),
        ("manifest", "version: 1.0\ntasks: [{task_id: a, command: true, timeout_ms: '500', depends_on: [7]}]"),
        ("manifest", "tasks: [{id: a, tags: }, {id: b, depends_on: [{task: a, if_output: out}]}]"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_what_loads_fits_the_schema(tmp_path, name, text):
    (path := tmp_path / "file.yaml").write_text(text)
    assert (load_manifest if name == "manifest" else load_settings)(path)
    assert faults(name, yaml.safe_load(text)) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("subsched", "execution: {concurency: 2}"),
        ("subsched", "execution: {concurrency: 0}"),
        ("subsched", "execution: {max_task_runtime: soon}"),
        ("subsched", "execution: {ci_monitoring: maybe}"),
        ("subsched", "github: {mode: labels}"),
        ("subsched", "billing: {api_fallback: true}"),
        ("subsched", "billing: {api_falback: false}"),
        ("subsched", "queue: {priority: {tie_break: random}}"),
        ("manifest", "tasks: [{command: make}]"),
        ("manifest", "tasks: [{id: a, competitive: true, slots: 9}]"),
    ],
)
def test_the_schema_catches_a_mistake(name, text):
    assert faults(name, yaml.safe_load(text))


def keys(annotation, path=""):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        in_one_row = (".models", ".effort", ".commands", ".setup", ".registries", ".upstream_proxy", ".tolerations")
        if path.endswith(in_one_row):
            return {path}
        fields = annotation.model_fields.items()
        return {key for name, field in fields for key in keys(field.annotation, f"{path}.{name}".lstrip("."))}
    inside = f"{path}.NAME" if get_origin(annotation) is dict else path
    return {key for argument in get_args(annotation) for key in keys(argument, inside)} - {inside} or {path}


def test_the_page_names_every_key_and_no_other():
    page = (ROOT / "docs/configuration.md").read_text()
    tables = re.findall(r"^\| Key \|.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    settings, tasks = (
        {key for row in table.splitlines() for key in re.findall("`(.+?)`", row.split("|")[1])} for table in tables
    )
    named = {re.sub(r"^github\.", "forge.", key) for key in keys(Settings)} | {"isolation.auth.NAME"}
    assert settings == named | {".".join(path) for path in leaves(FIXED)}
    assert tasks == {*ManifestTask.model_fields, "task_id"}
    assert all(f"`{key}`" in page.partition("## Manifests")[2] for key in Manifest.model_fields)
