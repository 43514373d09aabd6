import json
import shutil
from pathlib import Path

import pytest

from subsched_dagster.config.settings_file import update_section
from subsched_dagster.operations.onboarding.learning import learn_hosts
from subsched_dagster.sandbox.building import Builder
from tests.rig.model import bash, text
from tests.rig.needs import missing
from tests.rig.registry import HOST, serve_registry
from tests.rig.site import CLAUDE_TOKEN, WRITE_A_FILE

PYTHON = {
    "requirements.txt": "leftpad\n",
    "test_pad.py": 'import leftpad\n\n\ndef test_pad():\n    assert leftpad.pad("a", 2) == " a"\n',
}
NODE = {
    "package.json": json.dumps({"scripts": {"test": "node test.js"}, "dependencies": {"leftpad": "1.0.0"}}),
    "test.js": "require('assert').equal(require('leftpad').pad('a', 2), ' a')",
}


@pytest.fixture
def new(engine, site, monkeypatch):
    """A checkout without settings, whose operator's tools use the stand-in registry."""
    (site.root / "subsched.yaml").unlink()
    for image in engine.client.images.list("subsched-dependencies"):  # setup would reuse an earlier run's
        engine.client.images.remove(image.id, force=True, noprune=True)
    monkeypatch.setenv("PIP_INDEX_URL", f"https://{HOST}/simple")
    monkeypatch.setenv("npm_config_registry", f"https://{HOST}/npm/")
    return site


def log_in(site):
    token = site.project.settings.isolation.auth.claude / "oauth-token"
    token.touch(mode=0o600)
    token.write_text(CLAUDE_TOKEN)


@pytest.mark.parametrize(("files", "tests"), [(PYTHON, "pytest"), (NODE, "npm test")], ids=["python", "node"])
def test_init_and_setup_alone_give_a_passing_gate(new, engine, model, files, tests):
    if files is NODE and not shutil.which("npm"):
        missing("no npm on PATH")
    asked = serve_registry(engine)
    new.commit(files)
    new.cli("init")
    assert "sandbox: Step 1/" in new.cli("isolation", "setup").out
    written = (new.root / "subsched.yaml").read_text()
    assert "# The gate." in written
    new.cli("isolation", "setup")
    assert (new.root / "subsched.yaml").read_text() == written
    assert "subsched login claude" in new.cli("doctor", code=1).out
    log_in(new)
    new.cli("doctor")

    asked.clear()
    model.script([bash(f"{tests} && {WRITE_A_FILE}"), text("Done.")])
    new.allow_tasks("a")
    assert new.drain() == {"a": "COMPLETE"}, new.log
    assert new.delivered("file-a.txt") == "a"
    assert new.tasks()["a"]["verdict"] == ("unproven" if files is PYTHON else "unknown")
    assert [path for path in asked if path.startswith("/files")] == []  # the image had them


def test_a_refused_host_is_named_and_can_be_allowed(new, engine):
    serve_registry(engine)
    setup = f"pip install --user --retries 0 --index-url https://{HOST}/simple leftpad"
    (new.root / "subsched.yaml").write_text(f"verification: {{setup: {setup}, commands: [python -m leftpad]}}")
    assert f"The proxy refused {HOST}" in new.cli("isolation", "setup", code=1).err
    new.cli("isolation", "setup", "--allow-host", HOST)
    assert new.project.settings.isolation.allow_hosts == (HOST,)


def test_the_users_own_dockerfile_is_the_base_and_a_missing_command_fails_the_proof(new, engine):
    (new.root / "subsched.yaml").write_text("verification: {commands: [mytool]}\n")
    assert "the sandbox has no mytool" in new.cli("isolation", "setup", code=1).out
    # On an image that has git already, since this engine has no route to a Debian mirror.
    stub = "printf '#!/bin/sh\\n' > /usr/local/bin/{0} && chmod +x /usr/local/bin/{0}"
    dockerfile = f"FROM {engine.image}\nUSER root\nRUN {stub.format('mytool')} && {stub.format('apt-get')}\n"
    new.commit({"ci/Dockerfile": dockerfile})
    assert "ok      commands: mytool" in new.cli("isolation", "setup", "--dockerfile", new.root / "ci/Dockerfile").out
    assert str(new.project.settings.isolation.dockerfile) == "ci/Dockerfile"


def test_an_image_that_the_operator_pinned_is_kept(contained, engine):
    own = engine.client.images.get("subsched-test-base").id
    contained.configure(isolation={"image": own})
    assert "git does not run in the sandbox" in contained.cli("isolation", "setup", code=1).out
    assert contained.project.settings.isolation.image == own


@pytest.mark.parametrize(
    "before", ["", "# mine\n", "\ufeff# mine\r\nisolation:\r\nhandoff: {continuous: no}  # why\r\n"]
)
def test_the_settings_keep_their_comments_and_line_ends(site, before):
    (path := site.root / "subsched.yaml").write_bytes(before.encode())
    update_section(path, "isolation", {"backend": "host"})
    after = path.read_bytes().decode()
    assert site.project.settings.isolation.backend == "host"
    assert all(line in after for line in before.lstrip("\ufeff").splitlines(keepends=True))


def test_a_second_toolchain_joins_the_image_and_a_tool_there_names_its_host(contained, engine, tmp_path):
    serve_registry(engine)
    builder, said = Builder(engine.client, print), []
    wrapper = f'#!/bin/sh\\nexec /usr/bin/npm --registry https://{HOST}/npm/ "$@"\\n'
    steps = f"RUN printf '{wrapper}' > /usr/local/bin/npm && chmod +x /usr/local/bin/npm"
    (tmp_path / "other").mkdir()
    (tmp_path / "other/Dockerfile").write_text(f"FROM {engine.image}\nUSER root\n{steps}\n")
    other = builder.own(tmp_path / "other", Path("Dockerfile"))
    contained.configure(isolation={"image": builder.shipped("toolchains", {"BASE": engine.image, "OTHER": other})})
    project = contained.project
    assert learn_hosts(project, project.sandbox, ["pnpm"], ["kept.test"], said.append) == ["kept.test", HOST]
    assert said[0] == f"Allowing {HOST}, which pnpm downloads from"
