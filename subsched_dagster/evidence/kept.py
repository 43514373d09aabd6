"""Keeps the results of whole runs on disk, so that a base is run once however many changes are judged against it."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from subsched_dagster.config.settings import Settings
from subsched_dagster.config.verification import Step
from subsched_dagster.evidence.runs import Outcome, Run, Test

MAX_KEPT = 200


class _Entry(BaseModel):
    results: list[tuple[Test, Outcome]]
    reporting: frozenset[int]
    seconds: float


@dataclass(frozen=True)
class KeptRuns:
    """Runs by their commit's tree, so the run that gated a change also serves once that change is merged."""

    folder: Path
    settings: Settings
    steps: Sequence[Step]
    """Those of the gate's commands that the runs are of."""

    def get(self, tree: str) -> Run | None:
        try:
            entry = _Entry.model_validate_json(self._path(tree).read_bytes())
        except (OSError, ValidationError):
            return None
        return Run(dict(entry.results), entry.reporting, seconds=entry.seconds)

    def put(self, tree: str, run: Run) -> None:
        entry = _Entry(results=list(run.results.items()), reporting=run.reporting, seconds=run.seconds)
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        draft.write_text(entry.model_dump_json(), encoding="utf-8")
        draft.replace(self._path(tree))
        with suppress(FileNotFoundError):  # another task is pruning too
            for old in sorted(self.folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-MAX_KEPT]:
                old.unlink()

    def _path(self, tree: str) -> Path:
        gate, isolation = self.settings.verification, self.settings.isolation
        around = gate.model_dump(include={"setup", "env", "services", "reports"})
        inputs = json.dumps([around, [str(step) for step in self.steps], isolation.backend, isolation.image])
        return self.folder / f"{tree}-{hashlib.sha256(inputs.encode()).hexdigest()[:16]}.json"
