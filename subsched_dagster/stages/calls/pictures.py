"""Puts the screenshots of an issue's trusted text into a workspace, as an agent cannot reach the forge."""

import re
from pathlib import Path

from subsched_dagster.errors import SubschedError
from subsched_dagster.stages.context import Context
from subsched_dagster.text import one_line
from subsched_dagster.workspace import files

FOLDER = ".ai/pictures"
MAX_PICTURES = 10
_FORMATS = {"png": rb"\x89PNG", "jpg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"RIFF....WEBP"}


def fetch_pictures(context: Context, workspace: Path) -> list[str]:
    """Return a line for each image, with its file or with why there is none. The newest are fetched first."""
    task = context.task
    if not task.is_issue:
        return []
    from subsched_dagster.forges.markup import picture_links  # a manifest's pass has no use for its parser

    texts = [task.text.body, *task.text.comments, *task.notes, task.feedback if task.followup.asked_in else ""]
    links, lines = list(dict.fromkeys(link for text in reversed(texts) for link in picture_links(text))), []
    for number, link in enumerate(links[:MAX_PICTURES], 1):
        try:
            content = context.project.forge.people.picture(link, task)
            if not (kind := next((name for name, start in _FORMATS.items() if re.match(start, content, re.S)), None)):
                raise SubschedError("it is not a PNG, JPEG, GIF or WebP image")
        except SubschedError as error:
            lines.append(f"{one_line(link, 300)} is missing: {one_line(str(error))}")
            context.journal.say(f"The image {lines[-1]}")
        else:
            files.write_bytes(workspace, path := f"{FOLDER}/{number}.{kind}", content)
            lines.append(f"{one_line(link, 300)} is at {path}")
    more = len(links) - MAX_PICTURES
    return [*lines, f"{more} more are missing: only {MAX_PICTURES} are fetched"] if more > 0 else lines
