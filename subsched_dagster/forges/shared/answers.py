"""Answers the people who asked for a revision, where they asked."""

from subsched_dagster.forges.comments import MARKER
from subsched_dagster.forges.rendering import rendered
from subsched_dagster.forges.shared.people import ForgePeople
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.task import Task

MAX_THREADS = 10


def answer(people: ForgePeople, task: Task, pr: PullRequest) -> None:
    """Post the agent's answer once. If it was asked in several places, each thread gets a pointer to it."""
    followup = task.followup
    mark = f"{MARKER} reply {pr.head} {len(followup.heard)} -->"
    answered = [each.thread for each in people.remarks(pr.number, reviews=True) if each.mark == mark]
    done = "Changed the title or the text, and no code" if followup.reworded else "Nothing was changed"
    done = f"Revised in {pr.head}" if followup.revised else done
    place = followup.asked_in[0] if len(followup.asked_in) == 1 else None
    if not answered:
        people.reply(pr.number, place, f"{mark}\n\n{done}.\n\n{rendered(task.last_summary or 'No summary.')}")
    known = {thread.id for thread in answered if thread}
    for thread in [each for each in followup.asked_in if each and each != place and each.id not in known][:MAX_THREADS]:
        people.reply(pr.number, thread, f"{mark}\n\n{done}. The answer is in [the conversation]({pr.url}).")
