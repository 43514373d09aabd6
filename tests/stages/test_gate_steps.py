"""A gate's commands with their own folder, variables and paths."""

import json
import sys

import pytest

from tests.rig.site import WRITE_A_FILE

PYTEST = f"{sys.executable} -m pytest -q"


def test_a_command_has_its_folder_and_variables_and_an_agent_gets_no_api_key(site):
    site.commit({"back end/here": ""})
    log = f'echo "${{PWD##*/}} $APP $MODE $OPENAI_API_KEY" >> {site.scratch}/log'
    step = {"run": f"sh -c '{log}'", "directory": "./back end/", "env": {"MODE": "own"}}
    env = {"APP": "test", "MODE": "all", "OPENAI_API_KEY": "made-up"}
    site.configure(verification={"env": env, "setup": [step], "commands": [step, step["run"]]})
    site.agent(f"{log}; {WRITE_A_FILE}")
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    own = "back end test own made-up"
    assert (site.scratch / "log").read_text().splitlines() == [own, "1 test all ", own, own, "1.gate test all made-up"]
    assert "`cd 'back end' && MODE=own sh -c" in site.prompt("a")


def test_a_command_runs_only_for_its_paths_and_the_pull_request_claims_no_other(hub, github):
    commands = [{"run": "test -e web/ok", "paths": ["web/**"]}, {"run": "test -d api", "paths": "api"}]
    hub.configure(verification={"commands": commands}, execution={"max_verification_failures": 1})
    hub.agent("case $SUBSCHED_TASK in 1) mkdir api; echo a > api/a;; 2) mkdir web; echo a > web/ok;; esac")
    github.add_issue("The API")
    github.add_issue("The page")
    hub.allow()
    assert set(hub.drain().values()) == {"READY_FOR_REVIEW"}
    assert [("test -d api" in pull.body, "web/ok\n" in pull.body) for pull in github.pulls.values()] == [
        (True, False),
        (False, True),
    ]


def test_a_change_that_no_command_is_for_gets_them_all(site):
    site.configure(verification={"commands": [{"run": "test ! -e bad", "paths": ["web/"]}]})
    site.commit({"bad": ""})
    assert "test ! -e bad" in site.cli("verify", "--allow-native", "--base", "HEAD^", code=1).out


def test_tests_of_one_name_in_two_folders_are_told_apart(site):
    test = "def test_it():\n    assert True\n\n\ndef test_more():\n    assert True\n"
    site.commit({f"{part}/tests/test_a.py": test for part in ("api", "jobs")})
    site.commit({"jobs/tests/test_a.py": test.partition("\n\n")[0]})
    commands = [{"run": PYTEST, "directory": part} for part in ("api", "jobs")]
    site.configure(verification={"commands": commands, "env": {"PYTEST_ADDOPTS": "-p no:cacheprovider"}})
    verdict = json.loads(site.cli("verify", "--allow-native", "--base", "HEAD^", "--json", code=None).out)
    assert verdict["verdict"] == "weakened"
    assert verdict["findings"][0]["tests"] == ["jobs/tests/test_a.py::test_more"]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"verification": {"commands": [{"run": "a", "dir": "b"}]}}, "commands[0].dir: unknown key"),
        ({"verification": {"commands": [{"directory": "b"}]}}, "commands[0].run: this key is required"),
        ({"verification": {"commands": [{"run": "a", "directory": "../b"}]}}, "inside the repository"),
        ({"verification": {"commands": [{"run": "a", "directory": "apps/*"}]}}, "expected one folder"),
        ({"verification": {"commands": [{"run": "a | b"}]}}, "shell syntax"),
        ({"verification": {"setup": [{"run": "a", "paths": ["b"]}]}}, "setup[0].paths: would be ignored"),
        ({"verification": {"env": {"PATH": "bin"}}}, "env.PATH: the sandbox sets this"),
        ({"verification": {"services": {"db": {"image": "postgres:17"}}}}, "set isolation.backend: container"),
        ({"verification": {"services": {"My DB": {"image": "a"}}}}, "a host name in lower case"),
        ({"isolation": {"private_hosts": ["10.0.0.1"]}}, "one host's name"),
        ({"isolation": {"upstream_proxy": "http://me:hunter2@proxy:1"}}, "use username and password_file"),
        (
            {"isolation": {"backend": "disabled", "registries": [{"url": "http://a.test", "password_file": "/a"}]}},
            "would travel unencrypted",
        ),
    ],
)
def test_bad_settings_are_named(site, sections, message):
    site.configure(**sections)
    said = site.cli("config", "validate", code=2).err
    assert message in said
    assert "hunter2" not in said


def test_a_plain_command_stays_plain_in_the_settings_that_are_shown(site):
    site.configure(verification={"commands": ["true", {"run": "false", "directory": "a"}]})
    shown = site.project.settings.model_dump(mode="json")["verification"]["commands"]
    assert shown == ["true", {"run": "false", "directory": "a", "env": {}, "paths": []}]
