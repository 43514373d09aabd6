"""The contract that every registered provider meets. Each has a made-up login beside its recordings."""

from pathlib import Path

import pytest

from subsched_dagster.agents.base import NotLoggedIn
from subsched_dagster.agents.providers import PROVIDERS, agent_secrets
from subsched_dagster.agents.reply import WorkerReply
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.lifecycle.outcome import Verdict
from tests.agents.test_recordings import Heard

RECORDINGS = Path(__file__).with_name("recordings")


@pytest.fixture(params=PROVIDERS)
def name(request):
    return request.param


@pytest.fixture
def folder(name, tmp_path):
    """An auth folder with the login that `subsched login` would save."""
    provider = PROVIDERS[name]
    (folder := tmp_path / "auth").mkdir(mode=0o700)
    (file := folder / provider.login_file).touch(mode=0o600)
    file.write_text(provider.login_to_save((RECORDINGS / name / "login.txt").read_text().strip()))
    return folder


@pytest.fixture
def agent(name, folder):
    return PROVIDERS[name].agent(PROVIDERS[name].credential(folder), "some-model", "low", WorkerReply)


def test_a_missing_login_names_the_command_that_makes_one(name):
    with pytest.raises(NotLoggedIn, match=f"subsched login {name}"):
        PROVIDERS[name].credential(None)


def test_what_is_no_login_is_refused_without_being_quoted(name):
    with pytest.raises(InvalidInput) as refusal:
        PROVIDERS[name].login_to_save("hunter2\nhunter2")
    assert "hunter2" not in str(refusal.value)


def test_a_login_that_others_can_read_is_refused(name, folder):
    (folder / PROVIDERS[name].login_file).chmod(0o644)
    with pytest.raises(InvalidInput, match="chmod 600"):
        PROVIDERS[name].credential(folder)


def test_a_call_gets_its_secret_only_as_a_credential_that_the_guards_know(name, folder, agent):
    image = "sha256:" + "0" * 64
    isolation = {"backend": "container", "image": image, "proxy_image": image, "auth": {name: folder}}
    secrets, call = agent_secrets(Settings(isolation=isolation)), agent.invocation()
    (credential,) = call.credentials
    assert all(secret in secrets for secret in credential.secrets or [credential.value])
    assert not [secret for secret in secrets if secret in " ".join([*call.argv, *call.env.values()])]


def test_a_call_uses_only_flags_that_the_cli_is_checked_for(name, agent):
    argv = agent.invocation().argv
    assert "some-model" in argv
    assert {word for word in argv if word.startswith("--")} <= set(PROVIDERS[name].flags)


def test_a_recorded_success_is_a_success(name, agent):
    heard = Heard(agent, (RECORDINGS / name / "success.jsonl").read_text().splitlines(), code=0)
    assert agent.finished
    assert heard.outcome.verdict is Verdict.SUCCESS


def test_output_without_a_result_is_a_failure_even_if_the_cli_exits_with_0(agent):
    heard = Heard(agent, ["Done.", "{}", "[1]"], code=0)
    assert not agent.finished
    assert heard.outcome.verdict is Verdict.FAILURE
