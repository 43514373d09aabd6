"""`subsched demo`, installed outside the checkout. The dependencies are borrowed from this environment."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.rig.site import git

ROOT = Path(__file__).parents[1]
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


@pytest.mark.usefixtures("daemon")
@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_demo_runs_from_an_installed_package(tmp_path, package, monkeypatch):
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
    assert "subsched_dagster.SubschedComponent" in run(venv / "bin/python", "-c", LIST_COMPONENTS, cwd=tmp_path).split()

    shown = run(venv / "bin/subsched", "demo", "--no-ui", "--dir", tmp_path / "a demo", cwd=tmp_path)
    assert "scripted" in shown
    assert "the gate failed" in shown
    assert "scripted-a cannot go on" in shown
    assert "discount  implementation with scripted-b" in shown
    assert "5 COMPLETE" in shown
    assert shown.count("[proven]") == 4
    modules = git(tmp_path / "a demo/repo", "ls-tree", "--name-only", "subsched/integration").split()
    assert {"money.py", "tax.py", "discount.py", "receipt.py", "MODULES.txt"} <= set(modules)
    assert "demo" in run(venv / "bin/agent-scheduler", "--help", cwd=tmp_path)
    assert "demo" in run(venv / "bin/python", "-m", "subsched", "--help", cwd=tmp_path)
