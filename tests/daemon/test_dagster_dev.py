import os
import shutil
import sys
from pathlib import Path

from dagster import Definitions

from subsched_dagster import definitions, runtime
from subsched_dagster.sandbox.tether import tethered
from tests.rig.site import Site, free_port, until

ROOT = Path(__file__).parents[2]


def test_the_roots_instance_file_is_the_one_that_ships():
    assert (ROOT / "dagster.yaml").read_text() == Path(runtime.__file__).with_name("dagster.yaml").read_text()


def test_definitions_load_for_no_project_and_beside_bad_settings(site, tmp_path):
    Definitions.validate_loadable(definitions.pipeline())
    other = Site(tmp_path, name="9 odd-name")
    names = [site.project.name, other.project.name]
    (other.root / "subsched.yaml").write_text("nonsense: [")
    loaded = definitions.pipeline()
    Definitions.validate_loadable(loaded)
    assert {sensor.name for sensor in loaded.sensors} >= {f"{name}__dispatch" for name in names}


def test_plain_dagster_dev_works_under_a_standing_grant_and_run_borrows_it(site, tmp_path):
    site.allow_tasks("a")
    (folder := tmp_path / "dev").mkdir()
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(ROOT / name, folder)
    programs = Path(sys.executable).parent
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    with tethered([str(programs / "dagster"), "dev", "--port", str(free_port())], grace=20, cwd=folder, env=env):
        until(lambda: site.status("a") == "COMPLETE")
        site.cli("run", "--manifest", site.manifest("b"), "--allow-native")
    assert site.status("b") == "COMPLETE"
    assert not site.home.dagster.exists()
