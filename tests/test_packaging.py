"""`subsched demo`, installed outside the checkout. The dependencies are borrowed from this environment."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.rig.site import free_port, git, until

ROOT = Path(__file__).parents[1]
ANSWERS = {"refund": "Answer", "coupons": "Send back to the agent", "receipt": "Pick slot 2", "workflow": "Approve"}
LIST_COMPONENTS = """
from dagster.components.core.package_entry import discover_entry_point_package_objects as discover
print(*(key.to_typename() for key in discover()))
"""


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source, folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder / "dist", source)
    return next(folder.glob("dist/*.whl"))


def git_url(source, folder):
    git(source, "init", "-q")
    git(source, "add", ".")
    git(source, "commit", "-qm", "All")
    return f"git+file://{source}"


def installed(package, tmp_path, monkeypatch):
    """Return a new environment that has the package."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source, venv = tmp_path / "source", tmp_path / "venv"
    for name in ("subsched_dagster", "subsched"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # A plain path: this environment's own .pth files, which point at the checkout, are not read.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(venv / "bin/python", "-m", "pip", *install, package(source, tmp_path), cwd=tmp_path)
    shutil.rmtree(source)
    location = run(venv / "bin/python", "-c", "import subsched_dagster as s; print(s.__file__)", cwd=tmp_path)
    assert Path(location).is_relative_to(venv)
    return venv


@pytest.mark.usefixtures("daemon")
def test_the_demo_leaves_a_morning_on_the_board_and_the_answers_finish_it(tmp_path, monkeypatch, page):
    argv = [installed(wheel, tmp_path, monkeypatch) / "bin/subsched", "demo", "--dir", tmp_path / "demo", "--login"]
    with (output := tmp_path / "output").open("w") as out:
        demo = subprocess.Popen([*argv, "--port", str(free_port())], cwd=tmp_path, stdout=out, stderr=out)
    try:
        page.set_viewport_size({"width": 390, "height": 844})
        page.goto(until(lambda: re.search(r"http\S+sign-in\S+", output.read_text()))[0])
        until(lambda: "It is morning, with 4 tasks" in output.read_text(), timeout=300)
        page.get_by_label("Your answer").fill("Yes")
        page.locator("#ask-repo-coupons").get_by_label("What should change?").fill("Keep the test")
        for key, label in ANSWERS.items():
            page.locator(f"#ask-repo-{key}").get_by_role("button", name=label).click()
            expect(page.locator("#said")).to_contain_text(key)
        expect(page.get_by_role("heading", level=1)).to_have_text("All done", timeout=300_000)
        page.get_by_role("link", name="Dagster").click()  # behind the same sign-in
        expect(page.get_by_text("repo__wave_0").first).to_be_attached(timeout=60_000)
    finally:
        demo.terminate()
        demo.wait()
        print(output.read_text())
    assert "skip" not in git(tmp_path / "demo/repo", "show", "subsched/integration:test_basket.py")


@pytest.mark.usefixtures("daemon")
def test_the_demo_without_a_ui_completes_every_task(tmp_path, monkeypatch):
    venv = installed(git_url, tmp_path, monkeypatch)
    assert "subsched_dagster.SubschedComponent" in run(venv / "bin/python", "-c", LIST_COMPONENTS, cwd=tmp_path).split()

    shown = run(venv / "bin/subsched", "demo", "--no-ui", "--dir", tmp_path / "a demo", cwd=tmp_path)
    assert "scripted" in shown
    assert "the gate failed" in shown
    assert "scripted-a cannot go on" in shown
    assert "discount  implementation with scripted-b" in shown
    assert "9 COMPLETE" in shown
    assert shown.rpartition("Working on")[2].count("[proven]") == 7
    modules = git(tmp_path / "a demo/repo", "ls-tree", "--name-only", "subsched/integration").split()
    assert {"money.py", "tax.py", "discount.py", "receipt.py", "MODULES.txt"} <= set(modules)
    assert "demo" in run(venv / "bin/agent-scheduler", "--help", cwd=tmp_path)
    assert "demo" in run(venv / "bin/python", "-m", "subsched", "--help", cwd=tmp_path)
