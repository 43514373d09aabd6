"""The board without Dagster's UI: for requests in this process, or served for a browser."""

import html
import re
from contextlib import contextmanager
from threading import Thread

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute

from subsched_dagster.board.app import whole_ui
from subsched_dagster.runtime.ui_address import UiAddress
from tests.rig.site import free_port, until


async def _echo(socket):
    await socket.accept()
    async for text in socket.iter_text():
        await socket.send_text(text)


_NOT_DAGSTER = Starlette(
    routes=[WebSocketRoute("/graphql", _echo), Route("/{rest:path}", lambda _: PlainTextResponse("Beside the board"))]
)


class Board:
    """A client of a served board, which reads pages and sends their forms as a browser without scripts does."""

    def __init__(self, server, address):
        self.server, self.url = server, address.board
        self.http = httpx.Client(base_url=self.url, trust_env=False, follow_redirects=True, verify=False, timeout=60)

    def html(self, path=""):
        reply = self.http.get(path)
        assert reply.status_code == 200, reply.text
        return reply.text

    def text(self, path=""):
        return words_of(self.html(path))

    def form(self, ending, path=""):
        """Return a function that sends the page's first form whose address has this ending, as it is shown now."""
        action, inside = re.search(
            rf'(?s)<form method="post" action="([^"]*{ending})"(.*?)</form>', self.html(path)
        ).groups()
        hidden = {name: html.unescape(value) for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', inside)}
        return lambda **typed: self.http.post(httpx.URL(self.url).join(action), data=hidden | typed)


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", re.sub(r'<span class="(?!t-)', r" \g<0>", page))).split())


@contextmanager
def serving_board(home, **options):
    address = UiAddress(**{"port": free_port()} | options)
    with whole_ui(home, address, _NOT_DAGSTER) as app:
        config = uvicorn.Config(
            app, port=address.port, lifespan="off", log_level="warning", timeout_graceful_shutdown=1
        )
        (thread := Thread(target=(server := uvicorn.Server(config)).run)).start()
        try:
            until(lambda: server.started)
            with (board := Board(server, address)).http:
                yield board
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
