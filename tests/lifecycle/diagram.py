"""Draws the table of stages. `python -m tests.lifecycle.diagram` puts the drawing into docs/architecture.md."""

import re
from pathlib import Path

from subsched_dagster.lifecycle.stages import STAGES

PAGE = Path(__file__).parents[2] / "docs/architecture.md"


def diagram():
    lines = ["stateDiagram-v2", f"[*] --> {next(iter(STAGES))}"]
    for stage, row in STAGES.items():
        lines += [f"{stage}: {stage} (if on)"] if row.is_on else []
        lines += [f"{stage} --> {target or '[*]'}: {why}" for target, why in row.leads_to.items()]
    return "```mermaid\n" + "\n    ".join(lines) + "\n```"


if __name__ == "__main__":
    PAGE.write_text(re.sub(r"```mermaid\nstateDiagram.*?```", lambda _: diagram(), PAGE.read_text(), flags=re.DOTALL))
