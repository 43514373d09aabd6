import json

import pytest

from subsched_dagster.runtime import worker_image
from subsched_dagster.runtime.container_worker import WorkerContainer


def findings(site, code=0):
    checks = json.loads(site.cli("doctor", "--json", code=code).out)["checks"]
    return {check["check"]: f"{check['result']}: {check['detail']}" for check in checks}


def test_a_sound_setup_passes_every_check(boxed):
    found = findings(boxed)
    for check in (
        "git",
        "GitHub",
        "repository",
        "engine",
        "sandbox and network",
        "claude CLI",
        "claude login",
        "commands",
    ):
        assert found[check].startswith("ok")


@pytest.mark.parametrize(
    ("spoil", "check", "remedy"),
    [
        (lambda site: site.github.scopes.remove("repo"), "GitHub", "gh auth refresh"),
        (lambda site: site.github.permissions.update(push=False), "GitHub", "write access"),
        (lambda site: site.configure(github={"base_branch": "gone"}), "repository", "github.base_branch"),
        (lambda site: site.configure(execution={"concurency": 2}), "settings", "did you mean"),
        (lambda site: (site.root / "subsched.yaml").unlink(), "settings", "subsched init"),
        (lambda site: site.configure(isolation=None), "isolation", "subsched isolation setup"),
        (lambda site: site.configure(verification={"commands": ["no-such-tool"]}), "commands", "no no-such-tool"),
    ],
)
def test_each_failure_says_how_to_mend_it(hub, spoil, check, remedy):
    spoil(hub)
    found = findings(hub, code=1)[check]
    assert found.startswith("failed")
    assert remedy in found


def test_a_program_that_the_setup_installs_at_a_version_is_not_missed(hub):
    hub.configure(verification={"setup": ["true no-such-tool==1.2"], "commands": ["no-such-tool"]})
    assert findings(hub)["commands"].startswith("ok")


def test_a_pattern_or_a_directory_with_no_file_is_named(hub):
    steps = [{"run": "true", "paths": ["README.md", "wbe/**", "*.[jt]s"]}, {"run": "true", "directory": "wbe"}]
    hub.configure(verification={"commands": steps})
    assert findings(hub)["paths"] == (
        "warning: `true` runs for a change to wbe/**, which matches no file; `true` runs for a change to *.[jt]s, "
        "which matches no file; `true` runs in wbe, where git tracks no file"
    )


@pytest.mark.parametrize("pattern", ["!docs/**", "web/*.{ts,tsx}", "web/*.@(ts|js)"])
def test_a_pattern_that_only_ci_understands_is_refused(hub, pattern):
    hub.configure(verification={"commands": [{"run": "true", "paths": [pattern]}]})
    assert "only *, ** and ? are special" in findings(hub, code=1)["settings"]


def test_instructions_that_no_agent_would_read_are_named(hub, github):
    (hub.root / "AGENTS.md").write_text("Use tabs.")
    assert findings(hub)["repository"].startswith("warning: main lacks your AGENTS.md")
    github.commit("main", {"AGENTS.md": "Use tabs."})
    assert findings(hub)["repository"].startswith("ok")


def test_container_failures_say_how_to_mend_them_and_refuse_a_run(boxed, engine, monkeypatch):
    (boxed.folder / "auth-claude").chmod(0o755)
    boxed.configure(isolation={"image": "sha256:" + "0" * 64})
    found = findings(boxed, code=1)
    assert "chmod 700" in found["claude login"]
    assert "subsched isolation setup" in found["images"]
    (boxed.folder / "auth-claude").chmod(0o700)
    assert "has no image" in boxed.cli("run", "--allow-native", "--subscription-billing-verified", code=2).err
    monkeypatch.setenv("DOCKER_HOST", f"unix://{boxed.scratch}/gone")
    assert "Start it" in findings(boxed, code=1)["engine"]


def test_a_cli_that_lacks_a_flag_is_named(boxed, engine):
    boxed.configure(isolation={"image": engine.derive("printf '#!/bin/sh\\necho --print' > /usr/local/bin/claude")})
    assert "lacks --output-format" in findings(boxed, code=1)["claude CLI"]


def test_a_real_run_worker_is_tried_and_removed(contained, engine):
    worker_image.build(engine.client, print, "host")
    found = findings(contained)
    assert found["workspace"].startswith("ok")
    assert found["run worker"].startswith("ok: its container opens the store")
    # The host can follow this link, which leads out of all that a worker mounts.
    (store := contained.project.home.store).symlink_to(store.rename(contained.folder / "moved.db"))
    assert "It cannot open the store" in WorkerContainer(contained.project.home, "trial").try_out(contained.project)
    assert not engine.leftovers()
