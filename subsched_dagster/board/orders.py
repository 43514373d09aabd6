"""Carries out the board's forms. Each is one of the operator's commands, and none can give a grant."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import URL
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from subsched_dagster.board.rendering import render
from subsched_dagster.board.site import site_of
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.kept_settings import for_showing
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.sight import Outdated, check_sight, sight_of
from subsched_dagster.operations import capacity, control, merging
from subsched_dagster.operations.backlog import put_first
from subsched_dagster.operations.queue_requests import ask_to_queue
from subsched_dagster.project import Project
from subsched_dagster.runtime.ui_address import BOARD

MAX_NOTE = 20_000


@dataclass(frozen=True)
class Order:
    project: Project
    key: str
    fields: Mapping[str, str]

    @property
    def seen(self) -> str:
        """A form that names no state is refused like one that names an old one."""
        return self.fields.get("seen", "")

    def text(self, name: str) -> str:
        return self.fields.get(name, "").replace("\r\n", "\n").strip()


def _resolve(order: Order) -> str:
    if len(note := order.text("note")) > MAX_NOTE:
        raise InvalidInput(f"the note is longer than {MAX_NOTE:,} characters")
    task = order.project.task(order.key)
    if not note and (task.complete or task.hold_code is HoldCode.AGENT_ASKED):
        raise InvalidInput("the note is empty; write what the agent should do")
    return control.resolve(order.project, order.key, note, order.seen)


def _pick(order: Order) -> str:
    if not re.fullmatch("[0-9]{1,3}", slot := order.text("slot")):
        raise InvalidInput("choose a slot")
    return control.pick(order.project, order.key, int(slot), order.seen)


def _put_first(order: Order) -> str:
    check_sight(order.seen, sight_of(task := order.project.task(order.key)), task.name)
    lines = put_first(order.project, [order.key], read_forge=False)
    return "\n".join([f"{task.name}, and all that it needs, goes ahead of the queue.", *lines[-5:]])


def _merge(order: Order) -> str:
    """The form names each task with the digest of what it showed."""
    if not (seen := dict(re.findall(r"([0-9]+)=([0-9a-f]+)", order.seen))):
        raise Outdated("the form names no pull request, so nothing was done")
    return merging.ask(order.project, list(seen), seen)


_ON_A_TASK: dict[str, Callable[[Order], str]] = {
    "resolve": _resolve,
    "approve": lambda order: control.approve(order.project, order.key, order.seen),
    "pick": _pick,
    "cancel": lambda order: control.cancel(order.project, order.key, order.seen),
    "uncancel": lambda order: control.uncancel(order.project, order.key, order.seen),
    "first": _put_first,
}
_ON_A_PROJECT: dict[str, Callable[[Order], str]] = {
    "pause": lambda order: control.pause(order.project),
    "resume": lambda order: control.resume(order.project, order.text("only").lstrip("#") or None, order.seen),
    "clear": lambda order: capacity.clear(order.project, order.text("agent"), order.seen),
    "merge": _merge,
    "revert": lambda order: merging.ask_for_revert(order.project, order.seen),
    "resume-merging": lambda order: merging.resume(order.project, order.seen),
    "queue": lambda order: ask_to_queue(order.project, order.text("note")),
}


async def order(request: Request) -> Response:
    """Carry out one order, and say what it has changed or why it was refused."""
    key = request.path_params.get("key", "")
    if not (act := (_ON_A_TASK if key else _ON_A_PROJECT).get(request.path_params["verb"])):
        raise HTTPException(404)
    async with request.form(max_files=0, max_fields=10) as form:
        fields = {name: str(value) for name, value in form.items()}

    def carry_out() -> str:
        project, _ = for_showing(site_of(request).project(request.path_params["project"]))
        return act(Order(project, key, fields))

    try:
        return reply(request, await run_in_threadpool(carry_out), fields.get("back", ""))
    except SubschedError as error:
        status, said = 409 if isinstance(error, Outdated) else 422, f"{error}."
        if _is_script(request):
            return JSONResponse({"said": said}, status)
        back = _own_page(fields.get("back", ""))
        return render(
            request, "notice", status, title="Nothing was done", text=said, typed=fields.get("note"), back=back
        )


def reply(request: Request, said: str, back: str) -> Response:
    """Answer the page's script with the words, and a plain form with its page, which then shows them."""
    if _is_script(request):
        return JSONResponse({"said": said})
    return RedirectResponse(URL(_own_page(back)).include_query_params(said=site_of(request).keep_reply(said)), 303)


def _is_script(request: Request) -> bool:
    return request.headers.get("accept") == "application/json"


def _own_page(address: str) -> str:
    return address if address.startswith(f"{BOARD}/") and address.isprintable() else f"{BOARD}/"
