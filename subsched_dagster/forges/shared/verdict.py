"""Writes the verdict with which a pull request's text starts."""

from subsched_dagster.lifecycle.evidence import MEANINGS, Finding
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import code_span, count, inert

WARNING = "**Verdict: weakened.**"
MAX_NAMES = 5


def verdict(task: Task) -> str:
    """Return the verdict, the counts, the findings and the failed gates as Markdown. Empty if it has no verdict."""
    if not (evidence := task.evidence):
        return ""
    meaning = MEANINGS[evidence.verdict]
    opening = f"**Verdict: {evidence.verdict}.** {meaning[0].upper()}{meaning[1:]}."
    if task.weakened:
        opening += " The operator has approved that." if task.waived else " Check that this is meant before you merge."
    counts = f"{evidence.before_and_after} " if evidence.base.total or evidence.head.total else ""
    gates = f"{count(task.failed_gates, 'gate')} failed" if task.failed_gates else "No gate failed"
    findings = "\n".join(map(_item, evidence.findings))
    return "\n\n".join(filter(None, [opening, f"{counts}{gates} on the way.", findings]))


def _item(finding: Finding) -> str:
    names = [f"\n  - {code_span(inert(name), 200)}" for name in finding.tests[:MAX_NAMES]]
    more = f"\n  - and {finding.count - len(names)} more" if finding.count > len(names) else ""
    # Only these messages hold a name that the change has chosen.
    words, mark, name = finding.message.partition(" the change to ")
    if mark:
        words += mark + code_span(inert(name), 400)
    elif finding.kind == "no_report" and "cannot be read" in words:
        words = code_span(inert(words), 600)
    return f"- {words}{':' if names else '.'}{''.join(names)}{more}"
