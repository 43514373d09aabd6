"""Writes a pull request's title and text, and updates that text without undoing a person's edits."""

import re
from collections.abc import Mapping, Sequence
from typing import get_args

from subsched_dagster.config.settings import Settings
from subsched_dagster.config.verification import Step
from subsched_dagster.forges.comments import quoted
from subsched_dagster.forges.rendering import indented, rendered
from subsched_dagster.forges.shared.verdict import WARNING, verdict
from subsched_dagster.forges.template import in_template
from subsched_dagster.lifecycle.task import Part, Task
from subsched_dagster.text import head, inert, one_line
from subsched_dagster.workspace.guards import without_credentials

MAX_BODY = 65_536
_MAX_PLAN = 5000
_BOX = re.compile(r"\[[ xX]\]")


def opening_line(task: Task) -> str:
    """Return the line that follows the verdict. With the branch's name, it identifies subsched's own pull requests."""
    return f"Implements work for #{task.key}."


def title(task: Task, subject: str | None, limit: int) -> str:
    """Return the agent's title, else the `subject` of its only commit, else the issue's."""
    if own := task.title or subject:
        return head(inert(one_line(without_credentials(own, ()), 1000)), limit)
    suffix = f" (#{task.key})"
    return head(inert(one_line(task.text.title, 1000)), limit - len(suffix)) + suffix


def parts(
    task: Task, settings: Settings, diff_stat: str, template: str = "", gate: Sequence[Step] = ()
) -> dict[str, str]:
    """Return the text's parts, by name and in order. One that does not apply is empty.

    `gate` has the commands that ran, where those are not all.
    """
    stack, review = ", ".join(f"#{key}" for key in task.stack), ""
    if task.review and task.reviewed:
        findings = "".join(f"\n- {finding}" for finding in task.review.findings)
        review = f"## Review\n\nApproved by `{task.review.by}`.\n\n{indented(task.review.summary + findings)}"
    passed = f"{_credits(task)} These passed on a clean checkout of {task.commits.verified}:"
    summary = rendered(task.summary) or "The agent gave no summary."
    earlier = f"Earlier work on it: {', '.join(each.url for each in task.rounds[-5:])}" if task.rounds else ""
    return {
        "verdict": verdict(task),
        "opening": opening_line(task),
        "rounds": earlier,
        "stack": f"Stacked on {stack}. Merge that work first." if stack else "",
        "summary heading": "" if template or summary.startswith("#") else "## Summary",
        "summary": in_template(summary, template) if template else summary,
        "diff stat": quoted(diff_stat),
        "plan": f"## Plan\n\n{indented(head(task.plan, _MAX_PLAN))}" if task.plan else "",
        "verification heading": "## Verification",
        "verification": f"{passed}\n\n{quoted(chr(10).join(map(str, gate or settings.verification.gate_steps)))}",
        "review": review,
        "closing": f"Closes #{task.key}." if settings.forge.completion.close_issue else "",
    }


def _credits(task: Task) -> str:
    credited = task.credits if "Written" in task.credits else task.crediting("Written", task.agent).credits
    names = {part: " and ".join(f"`{name}`" for name in credited.get(part, ())) for part in get_args(Part)}
    return " ".join(f"{part} by {agents}." for part, agents in names.items() if agents)


def body(parts: Mapping[str, str]) -> str:
    return "\n\n".join(filter(None, parts.values())) + "\n"


def updated(text: str, written: Mapping[str, str], new: Mapping[str, str]) -> str:
    """Bring up to date the parts of `text` that are as we wrote them. What a person added, edited or removed stays."""
    written, end = written or _recognized(text, new), None
    if _lacks_verdict(text, written, new.get("verdict", "")):
        text, written = f"{new['verdict']}\n\n{text}", {**written, "verdict": new["verdict"]}
    for name, part in new.items():
        if written.get(name) == "" and part and end is not None and not _find(part, text):
            text, end = f"{text[:end]}\n\n{part}{text[end:]}", end + 2 + len(part)
        elif found := _find(written.get(name, ""), text):
            before = text[: found.start()] if part else text[: found.start()].rstrip("\r\n")
            if part != written[name]:
                text = before + _with_ticks(part, found[0], written[name]) + text[found.end() :]
            end = found.end() if part == written[name] else len(before) + len(part)
    return text


def _with_ticks(part: str, shown: str, written: str) -> str:
    """Carry over to a new part the boxes that a person has ticked or cleared since it was `written`."""
    theirs = {_BOX.sub("[ ]", line): line for line in set(shown.splitlines()) - set(written.splitlines())}
    return "\n".join(theirs.get(_BOX.sub("[ ]", line), line) for line in part.split("\n"))


def _lacks_verdict(text: str, written: Mapping[str, str], verdict: str) -> bool:
    """Say whether the verdict must be put on top. A person's edit of an earlier one must hide no later warning."""
    old = written.get("verdict", "")
    if not verdict or verdict == old or _find(verdict, text) or _find(old, text):
        return False
    return verdict.startswith(WARNING) or (bool(written) and not old) or old.partition("\n")[0] in text.splitlines()[:1]


def _find(part: str, text: str) -> re.Match[str] | None:
    """Find a part in the text, unless it stands there twice, which means that a person has copied it.

    A forge's editor saves the whole text with Windows line ends, so both kinds match. A tick is no edit.
    """
    lines = (_BOX.pattern.join(map(re.escape, _BOX.split(line))) for line in part.split("\n"))
    found = list(re.finditer("^" + "\r?\n".join(lines) + "(?=\r?$)", text, re.MULTILINE)) if part else []
    return found[0] if len(found) == 1 else None


def _recognized(text: str, new: Mapping[str, str]) -> dict[str, str]:
    """Return the parts that are known to be ours by their fixed form, for a text of which there is no record."""
    commands = new["verification"].partition("\n\n")[2]
    forms = {
        "verdict": r"\A\*\*Verdict: (?s:.*?)(?=\n\n" + re.escape(new["opening"]) + ")",
        "stack": r"Stacked on #\d+(, #\d+)*\. Merge that work first\.",
        "verification": r"(\w+ by `[^\n]+`\. )+These passed on a clean checkout of \w{40}:\n\n" + re.escape(commands),
    }
    return {name: found[0] for name, form in forms.items() if (found := re.search(form, text.replace("\r\n", "\n")))}
