"""Whose token it is: an App's, that of Actions, or an Enterprise Server's."""

import pytest

from subsched_dagster.forges.github.token import find_token
from tests.colleague.conftest import BRANCH, OPEN, open_one
from tests.review.scripts import settle, stages
from tests.rig.github.tokens import BOT
from tests.rig.scripts import later
from tests.rig.site import CONSENT


@pytest.fixture
def app(hub, github, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    app = github.install_app(hub.folder / "app.pem")
    hub.configure(github={"app": app.settings})
    return app


def test_an_app_works_through_the_night_on_renewed_tokens(hub, github, app):
    assert "with the token of an App" in hub.cli("doctor").out
    open_one(hub, github)
    assert github.pulls[2].author == BOT
    for hours, lapse in ((2, lambda: None), (2.1, app.tokens.clear)):
        with later(hours):
            lapse()
            github.comment(2, "More")
            assert settle(hub) == settle(hub) == OPEN
    assert stages(hub).count("revision") == 2
    assert github.tip(BRANCH) in github.comments(2)[-1].body
    assert [each.author for each in github.comments(1)] == [BOT]
    stored = b"".join(path.read_bytes() for path in hub.home.path.rglob("*") if path.is_file())
    assert b"made-up-app" not in stored


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda hub, app: setattr(app, "is_installed", False), "is not installed on acme/app"),
        (lambda hub, app: app.permissions.update(contents="read"), "may not write contents"),
        (lambda hub, app: hub.configure(github={"app": {"id": 1}}), "check the App's id"),
        (lambda hub, app: (hub.folder / "app.pem").write_text("A client secret"), "is not an App's private key"),
        (lambda hub, app: (hub.folder / "app.pem").unlink(), "cannot read the App's key"),
    ],
)
def test_doctor_names_what_is_wrong_with_an_app(hub, app, fault, words):
    fault(hub, app)
    assert words in hub.cli("doctor", code=1).out


def test_an_apps_key_inside_the_repository_is_refused(hub, app):
    hub.configure(github={"app": {"private_key_file": str((hub.folder / "app.pem").rename(hub.root / "app.pem"))}})
    assert "inside the repository" in hub.cli("allow", *CONSENT, code=2).err


@pytest.mark.parametrize("may_push", [True, False])
def test_the_token_of_actions_is_judged_by_what_it_may_do(hub, github, may_push):
    github.login, github.scopes, github.permissions["push"] = "github-actions[bot]", None, may_push
    assert ("which may push" in hub.cli("doctor", code=0 if may_push else 1).out) is may_push


@pytest.mark.parametrize(
    ("api_url", "token"),
    [
        ("https://git.example/api/v3", "server"),
        ("https://api.github.com", "hosted"),
        ("https://api.a.ghe.com", "hosted"),
    ],
)
def test_an_enterprise_token_goes_only_to_an_enterprise_server(monkeypatch, api_url, token):
    monkeypatch.setenv("GH_TOKEN", "hosted")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "server")
    assert find_token(api_url) == token
