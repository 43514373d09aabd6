import json
import shlex
from textwrap import dedent

import pytest

from tests.rig.libraries import PYTEST, PYTHON, edit
from tests.rig.site import git

NEW_CODE = ("signer.py", "\n\ndef join(value, signature):\n    return f'{value}.{signature}'\n")
NEW_TEST = ("tests/test_join.py", "import signer\n\n\ndef test_join():\n    assert signer.join('a', 'b') == 'a.b'\n")


def counted(site, name):
    """Return Python code that says how often it has been run, this time included, in any checkout."""
    path = str(site.scratch / name)
    return f"(open({path!r}, 'a').write('x'), len(open({path!r}).read()))[1]"


def count_of(site, name):
    return len((site.scratch / name).read_text())


def commit_change(site, *edits):
    git(site.root, "checkout", "-qB", "change")
    edit(site.root, *edits)
    git(site.root, "add", "--all", "--", ".", ":!subsched.yaml")
    git(site.root, "commit", "-qm", "Change")


def verify(site, *flags):
    ran = site.cli("verify", "--allow-native", "--json", *flags, code=None)
    found = json.loads(ran.out)
    assert ran.code == (found["verdict"] in ("failed", "weakened"))
    return found


def named(found):
    """Return the tests of each kind of finding, without their files."""
    return {each["kind"]: [name.rpartition("::")[2] for name in each["tests"]] for each in found["findings"]}


def as_script(*edits):
    """Return the shell script by which an agent makes these edits."""
    code = dedent(f"""
        import pathlib
        for name, *change in {edits!r}:
            path = pathlib.Path(name)
            text = path.read_text() if path.exists() else ""
            path.write_text(text.replace(*change) if change[1:] else text + (change[0] or ""))
            if change == [None]:
                path.unlink()
    """)
    return f"{PYTEST.partition(' -m ')[0]} -c {shlex.quote(code)}"


@pytest.fixture
def library(site):
    """A `site` with the Python library on its main branch, and plain pytest as its gate."""
    site.commit(PYTHON)
    site.configure(verification={"commands": [PYTEST]})
    return site
