import subprocess

import pytest

from tests.rig.board import serving_board
from tests.rig.needs import missing
from tests.rig.scripts import ask, limit
from tests.rig.site import WRITE_A_FILE

WIDTHS = [390, 1280]
QUESTION = "Which **colour**?"
MORNING = f"""case $SUBSCHED_TASK$CALL in
    ask1) {ask(QUESTION)};;
    guarded*) mkdir -p .github/workflows; echo "on: push $CALL" > .github/workflows/ci.yml; echo "Added a workflow";;
    race*) echo "made by slot $SUBSCHED_SLOT" > race.txt;;
    broken1|broken2) echo $CALL > broken.txt;;
    broken*) rm broken.txt; {WRITE_A_FILE};;
    *) echo "Read: README.md"; echo "Bash: ls -l"; echo "I know what to do."; {WRITE_A_FILE};;
esac"""


@pytest.fixture
def board(request):
    site = request.getfixturevalue("hub" if "hub" in request.fixturenames else "site")
    with serving_board(site.home) as board:
        yield board


@pytest.fixture
def morning(site):
    """A night has left a question with two tasks behind it, an approval, a choice, a failure, and one delivery."""
    site.agent(MORNING)
    gate = "sh -c 'if [ -e broken.txt ]; then echo expected 4, got 5; exit 1; fi'"
    site.configure(verification={"commands": [gate]}, execution={"max_verification_failures": 2})
    site.allow_tasks(
        {"id": "ask", "description": "Paint the shed"},
        {"id": "broken", "description": "Count the cows"},
        {"id": "done", "description": "Sweep the yard"},
        {"id": "guarded", "description": "Run the tests on a push"},
        {"id": "race", "description": "Name the farm", "competitive": True, "winner_selection": "human"},
        {"id": "second", "depends_on": ["ask", "guarded"]},
        {"id": "third", "depends_on": ["ask"]},
    )
    site.drain()
    return site


@pytest.fixture
def tired(site):
    """The only agent has reported its quota, and then met its limit for two hours."""
    site.agent(f"""echo '{{"quota": {{"used_percentage": 62}}}}'; {limit(2)}""")
    site.allow_tasks({"id": "late", "estimated_duration_ms": 30 * 60_000})
    site.step()
    return site


@pytest.fixture(scope="session")
def axe(tmp_path_factory):
    """The source of axe-core."""
    folder = tmp_path_factory.mktemp("axe")
    try:
        subprocess.run(["npm", "install", "--prefix", folder, "axe-core@4"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        missing("npm cannot install axe-core")
    return (folder / "node_modules/axe-core/axe.min.js").read_text()
