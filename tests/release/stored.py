"""A store with work in many states, and its way into a text file and back."""

import json
import sqlite3
from contextlib import closing

from tests.rig.scripts import ask
from tests.rig.site import WRITE_A_FILE

AGENT = f"if [ $SUBSCHED_TASK = 3 ]; then {ask()}; else {WRITE_A_FILE}; fi"


def prepare(hub):
    """What is outside the store."""
    hub.agent(AGENT)
    for title, body in {"Merged": "", "Open": "", "Asks": "", "Waits": "Blocked by #2", "Café 🙂": ""}.items():
        hub.github.add_issue(title, body)


def work(hub):
    hub.allow_tasks({"id": "build", "command": "touch built"})
    hub.drain()
    hub.allow()
    hub.cli("cancel", 5)
    hub.drain()
    hub.github.merge(hub.tasks()["1"]["pr"])
    hub.poll()
    hub.cli("pause")


def dump(hub):
    with closing(sqlite3.connect(hub.home.store)) as store:
        store.execute("DELETE FROM memos")
        return _portable(hub, "\n".join(store.iterdump()) + "\n")


def load(hub, text):
    hub.home.store.parent.mkdir()
    with closing(sqlite3.connect(hub.home.store)) as store:
        store.executescript(text.replace("@FOLDER@", str(hub.folder)).replace("@GITHUB@", hub.github.url))


def shown(hub):
    """What a user sees of it."""
    tasks, events = list(hub.tasks().values()), [[each.id, each.key, each.kind, each.message] for each in hub.events()]
    return json.loads(_portable(hub, json.dumps({"tasks": tasks, "events": events})))


def _portable(hub, text):
    return text.replace(str(hub.folder), "@FOLDER@").replace(hub.github.url, "@GITHUB@")
