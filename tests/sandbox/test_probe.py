import os
from dataclasses import replace

import pytest

from subsched_dagster.errors import SubschedError
from subsched_dagster.sandbox.host import HostSandbox
from subsched_dagster.sandbox.probe import check_writing
from tests.rig.needs import missing


class Sharing(HostSandbox):
    """Stands in for an engine whose shared folders change what a command sees or leaves."""

    def __init__(self, script):
        self.script = script

    def run(self, command, listener):
        return super().run(replace(command, argv=("sh", "-c", self.script, "sh", *command.argv)), listener)


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ('rm given; "$@"', "cannot work in .*given"),
        ('chown 100999 .; "$@"', "not the folder's owner"),
        ('"$@"; rm written', "does not arrive"),
        ('"$@"; chown 100999 written', "belongs to user 100999"),
    ],
)
def test_a_folder_that_is_not_shared_as_it_is_gets_its_cure(tmp_path, script, fault):
    if "chown" in script and os.geteuid() != 0:
        missing("only root can give a file away")
    with pytest.raises(SubschedError, match=f"{fault}.*Docker Desktop"):
        check_writing(Sharing(script), tmp_path, "project/-probe")
    assert not list(tmp_path.iterdir())
