"""Writes a pull request's title and text, and updates that text without undoing a person's edits."""

import re
from collections.abc import Mapping

from subsched_dagster.config.settings import Settings
from subsched_dagster.forges.comments import quoted, quoted_prose
from subsched_dagster.forges.shared.verdict import WARNING, verdict
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import head, inert, one_line

MAX_BODY = 65_536


def opening_line(task: Task) -> str:
    """Return the line that follows the verdict. With the branch's name, it identifies subsched's own pull requests."""
    return f"Implements work for #{task.key}."


def title(task: Task, limit: int) -> str:
    suffix = f" (#{task.key})"
    return head(inert(one_line(task.text.title, 1000)), limit - len(suffix)) + suffix


def parts(task: Task, settings: Settings, diff_stat: str) -> dict[str, str]:
    """Return the text's parts, by name and in order. One that does not apply is empty."""
    stack, review = ", ".join(f"#{key}" for key in task.stack), ""
    if task.review and task.reviewed:
        findings = "".join(f"\n- {finding}" for finding in task.review.findings)
        review = f"## Review\n\nApproved by `{task.review.by}`.\n\n{quoted_prose(task.review.summary + findings)}"
    passed = f"Written by `{task.agent}`. These passed on a clean checkout of {task.commits.verified}:"
    return {
        "verdict": verdict(task),
        "opening": opening_line(task),
        "stack": f"Stacked on {stack}. Merge that work first." if stack else "",
        "summary heading": "## Summary",
        "summary": quoted_prose(task.summary or "The agent gave no summary."),
        "diff stat": quoted(diff_stat),
        "plan": f"## Plan\n\n{quoted(task.plan)}" if task.plan else "",
        "verification heading": "## Verification",
        "verification": f"{passed}\n\n{quoted(chr(10).join(settings.verification.commands))}",
        "review": review,
        "closing": f"Closes #{task.key}." if settings.forge.completion.close_issue else "",
    }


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
                text = before + part + text[found.end() :]
            end = found.end() if part == written[name] else len(before) + len(part)
    return text


def _lacks_verdict(text: str, written: Mapping[str, str], verdict: str) -> bool:
    """Say whether the verdict must be put on top. A person's edit of an earlier one must hide no later warning."""
    old = written.get("verdict", "")
    if not verdict or verdict == old or _find(verdict, text) or _find(old, text):
        return False
    return verdict.startswith(WARNING) or (bool(written) and not old) or old.partition("\n")[0] in text.splitlines()[:1]


def _find(part: str, text: str) -> re.Match[str] | None:
    """Find a part in the text, unless it stands there twice, which means that a person has copied it.

    A forge's editor saves the whole text with Windows line ends, so both kinds match.
    """
    found = list(re.finditer("\r?\n".join(map(re.escape, part.split("\n"))), text)) if part else []
    return found[0] if len(found) == 1 else None


def _recognized(text: str, new: Mapping[str, str]) -> dict[str, str]:
    """Return the parts that are known to be ours by their fixed form, for a text of which there is no record."""
    commands = new["verification"].partition("\n\n")[2]
    forms = {
        "verdict": r"\A\*\*Verdict: (?s:.*?)(?=\n\n" + re.escape(new["opening"]) + ")",
        "stack": r"Stacked on #\d+(, #\d+)*\. Merge that work first\.",
        "verification": r"Written by `[^`]+`\. These passed on a clean checkout of \w{40}:\n\n" + re.escape(commands),
    }
    return {name: found[0] for name, form in forms.items() if (found := re.search(form, text.replace("\r\n", "\n")))}
