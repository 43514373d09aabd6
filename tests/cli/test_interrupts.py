"""Ctrl-C, sent to a real command at a chosen point of its life."""

import subprocess
import sys

import pytest

COMMAND = """
import os, signal, sys, time
from subsched_dagster.cli import main

def interrupt():
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(1)

def in_a_finalizer():
    type("Short", (), {{"__del__": lambda self: interrupt()}})()
    time.sleep(1)

def in_a_class_body():  # where Python 3.11 turns it into a RuntimeError
    type("Owner", (), {{"field": type("Field", (), {{"__set_name__": lambda *_: interrupt()}})()}})

sys.addaudithook(lambda event, args: {how}() if event == "import" and args[0] == "{module}" else None)
main()
"""


@pytest.mark.parametrize(
    ("module", "how"),
    [("typer", "interrupt"), ("alembic", "interrupt"), ("alembic", "in_a_finalizer"), ("alembic", "in_a_class_body")],
)
def test_ctrl_c_during_start_up_exits_130_and_leaves_a_usable_home(site, module, how):
    argv = [sys.executable, "-c", COMMAND.format(module=module, how=how), "status"]
    done = subprocess.run(argv, cwd=site.root, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.strip()) == (130, "", "")
    assert site.statuses() == {}


LAST_MOMENT = """
import os, signal
from subsched_dagster.cli import main

class Last:  # deleted as Python shuts down, after it has dropped its signal handlers
    def __del__(self, kill=os.kill, pid=os.getpid(), number=signal.{name}):
        kill(pid, number)

last = Last()
main()
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_while_a_finished_command_shuts_down_leaves_its_exit_code(site, name):
    argv = [sys.executable, "-c", LAST_MOMENT.format(name=name), "cancel", "unknown"]
    assert subprocess.run(argv, cwd=site.root, capture_output=True).returncode == 1
