"""Keeps what `plan --trace` has seen each command do, for later plans and runs."""

import hashlib
import json
from collections.abc import Mapping

from subsched_dagster.config.manifest import Manifest
from subsched_dagster.forges.specs import Access
from subsched_dagster.store.database import Store

_MEMO = "traces"


def record_traces(store: Store, project: str, traces: Mapping[str, Access]) -> None:
    with store.write() as ledger:
        known = json.loads(ledger.memo(_MEMO, project=project) or "{}")
        ledger.put_memo(_MEMO, json.dumps(known | {_name(each): traces[each] for each in traces}), project=project)


def recorded_traces(store: Store, project: str, manifest: Manifest) -> dict[str, Access]:
    """Return the stored traces of a manifest's commands, by command."""
    with store.read() as ledger:
        known = json.loads(ledger.memo(_MEMO, project=project) or "{}")
    commands = (entry.command for entry in manifest.tasks if known)
    return {command: (found[0], found[1]) for command in commands if (found := known.get(_name(command)))}


def _name(command: str) -> str:
    return hashlib.sha256(command.encode(errors="replace")).hexdigest()[:20]
