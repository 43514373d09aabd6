"""Renders the templates, and gives them the views and the filters that they use."""

from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from subsched_dagster import text
from subsched_dagster.board import diffs, markup, words
from subsched_dagster.board.site import site_of
from subsched_dagster.lifecycle.evidence import MEANINGS
from subsched_dagster.lifecycle.merging import sight_of_merge
from subsched_dagster.lifecycle.sight import digest_of, sight_of
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.queue_requests import last_answer
from subsched_dagster.runtime.ui_address import BOARD
from subsched_dagster.scheduling.drawn import state_of
from subsched_dagster.stages.competition.comparison import summary_of
from subsched_dagster.views.banners import banners_of
from subsched_dagster.views.changes import change_between, task_change
from subsched_dagster.views.survey import Survey
from subsched_dagster.views.together import together
from subsched_dagster.views.transcript import latest_line


def task_url(task: Task) -> str:
    return f"{BOARD}/projects/{task.project}/tasks/{task.key}"


def pages_of(survey: Survey) -> dict[str, str]:
    return {view.task.name: task_url(view.task) for view in survey.views.values()}


def _shown(value: object) -> object:
    """Take control characters out of any text that is not markup already."""
    return text.printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


_templates = Environment(
    loader=PackageLoader("subsched_dagster.board"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"BOARD": BOARD, "MEANINGS": MEANINGS}
_templates.globals |= {
    each.__name__: each
    for each in (
        banners_of,
        change_between,
        digest_of,
        last_answer,
        latest_line,
        pages_of,
        sight_of,
        sight_of_merge,
        summary_of,
        task_change,
        task_url,
        together,
    )
}
_templates.filters |= {
    "state": state_of,
    "files": diffs.files_of,
    "counted": text.count,
    **{each.__name__: each for each in (text.legible, text.one_line, text.tail)},
    **{each.__name__: each for each in (markup.markdown, markup.report, markup.sentence, markup.web_link)},
    **{each.__name__: each for each in (words.browser_name, words.duration, words.slug, words.time_of_day)},
}


def render(request: Request, name: str, status: int, **facts: object) -> Response:
    is_bare = facts.get("is_bare")  # for one who is not signed in, and may not have reached the board's app
    frame = {
        "page": name,
        "here": request.url.remove_query_params("said"),
        "query": request.query_params,
        "now": datetime.now(UTC),
        "login": not is_bare and site_of(request).login,
        "said": not is_bare and site_of(request).take_reply(request.query_params.get("said", "")),
        "asks": [],
        "bannered": [],
        "project_names": [],
        "is_live": False,
        "is_bare": False,
    }
    return HTMLResponse(_templates.get_template(f"{name}.html").render(frame | facts), status)
