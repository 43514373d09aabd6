"""The board's pages. Each reads its views, and hands them to the template of its name."""

from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from subsched_dagster.board.graph_layout import lay_out
from subsched_dagster.board.plot import plot
from subsched_dagster.board.rendering import render
from subsched_dagster.board.site import site_of
from subsched_dagster.lifecycle.steering import can_go_again
from subsched_dagster.scheduling.drawn import drawn_tasks, state_of
from subsched_dagster.text import display
from subsched_dagster.views.agenda import agenda
from subsched_dagster.views.inbox import ask_about, asks
from subsched_dagster.views.logs import log_files
from subsched_dagster.views.morning_report import latest_report
from subsched_dagster.views.quota import agents_of, quota_histories
from subsched_dagster.views.ready import ready_pulls
from subsched_dagster.views.survey import Survey
from subsched_dagster.views.timeline import timeline
from subsched_dagster.views.transcript import telling_log, transcript

TASKS_A_PAGE = 100


def inbox(request: Request) -> Response:
    surveys = _surveys(request)
    pulls = [pull for each in surveys for pull in ready_pulls(each)]
    return _page(request, "inbox", surveys, pulls=pulls, agenda=agenda(surveys), agents=agents_of(surveys))


def tasks(request: Request) -> Response:
    surveys, query = _surveys(request), request.query_params
    words, state = query.get("q", "").casefold().split(), query.get("state", "")
    rows = [(each, view) for each in surveys for view in each.views.values()]
    if words:
        rows = [
            row
            for row in rows
            if all(word in f"{row[1].task.name} {row[1].task.spec.title}".casefold() for word in words)
        ]
    states = Counter(state_of(view) for _, view in rows)
    rows = sorted((row for row in rows if state in ("", state_of(row[1]))), key=lambda row: row[1].task.complete)
    start = int(typed) if (typed := query.get("start", "")[:9]).isdecimal() else 0
    end = start + TASKS_A_PAGE
    return _page(request, "tasks", surveys, rows=rows[start:end], states=states, next_start=rows[end:] and end)


def task(request: Request) -> Response:
    key, name = request.path_params["key"], request.path_params["project"]
    surveys = site_of(request).surveyor.surveys()
    own = _named(surveys, name)
    if not (view := own.views.get(key)):
        raise HTTPException(404, f"{name} has no task {display(key)}.")
    logs = log_files(own.project, key)
    shown = {log.stem: log for log in logs}.get(request.query_params.get("log", "")) or telling_log(view.task, logs)
    return _page(
        request,
        "task",
        surveys,
        bannered=[own],
        survey=own,
        view=view,
        ask=ask_about(own, view),
        can_go_again=can_go_again(view.task),
        stories=timeline(own.project, key),
        logs=[log.stem for log in logs if log.stat().st_size],
        transcript=shown and transcript(shown),
    )


def graph(request: Request) -> Response:
    surveys = _surveys(request)
    layouts = [
        (each, lay_out(drawn_tasks(each.situation, each.views.values()), each.critical_path)) for each in surveys
    ]
    return _page(request, "graph", surveys, layouts=[pair for pair in layouts if pair[1].boxes])


def quota(request: Request) -> Response:
    surveys = _surveys(request)
    return _page(request, "quota", surveys, plots=[(each, plot(each)) for each in quota_histories(surveys)])


def night(request: Request) -> Response:
    surveys = _surveys(request)
    return _page(
        request, "night", surveys, reports=[(each, latest_report(each.project)) for each in surveys if each.views]
    )


def lineage(request: Request) -> Response:
    """Lead to Dagster's graph of the backlog, with each wave that it has now expanded."""
    groups = dict.fromkeys(
        f"global@global:{each.project.name}__{node.group}"
        for each in _surveys(request)
        for node in drawn_tasks(each.situation, each.views.values())
    )
    expanded = quote(",".join(list(groups)[:100]), safe="@:,")
    return RedirectResponse(f"/asset-groups~code_location:%22backlog%22/?expanded={expanded}")


def not_found(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    title = "Not found" if error.status_code == 404 else "That cannot be done"
    text = "There is no such page." if error.detail == "Not Found" else error.detail
    return render(request, "notice", error.status_code, title=title, text=text)


def trouble(request: Request, error: Exception) -> Response:
    """Show why the store cannot be read. The page goes on by itself once it can."""
    return render(request, "notice", 503, title="The queue cannot be read", text=str(error), is_live=True)


def _surveys(request: Request) -> list[Survey]:
    surveys, name = site_of(request).surveyor.surveys(), request.query_params.get("project")
    return [_named(surveys, name)] if name else surveys


def _named(surveys: Sequence[Survey], name: str) -> Survey:
    if not (found := [each for each in surveys if each.project.name == name]):
        raise HTTPException(404, f"There is no project {name}.")
    return found[0]


def _page(
    request: Request, name: str, surveys: Sequence[Survey], bannered: Sequence[Survey] = (), **facts: object
) -> Response:
    names = [project.name for project in site_of(request).surveyor.projects()]
    frame = {"surveys": surveys, "bannered": bannered or surveys, "asks": asks(surveys), "project_names": names}
    return render(request, name, 200, is_live=True, **frame, **facts)
