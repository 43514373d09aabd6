"""Brings a task's JSON from an earlier format of the store to a later one.

A migration does this to the rows, and a restore to the mirror's files. Like a released migration, a released function
here never changes.
"""

from typing import Any


def task_from_0001(task: dict[str, Any]) -> dict[str, Any]:
    """Take the cancellation out of the hold, and gather the approvals. A later format is returned as it is."""
    if "approvals" in task:
        return task
    if (hold := task.get("hold")) and hold["code"] == "cancelled":
        task["cancellation"], task["hold"] = hold["reason"], hold.get("covers")
    commits = task.get("commits", {})
    task["approvals"] = {
        "text": task.pop("approved_text", None),
        "plan": task.pop("plan_approved", False),
        "reviewed": commits.pop("reviewed", None),
        "waived": commits.pop("waived", None),
    }
    return task
