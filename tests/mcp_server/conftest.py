import json
import os
import sys
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters


class Connection:
    """The SDK's client, without `await`."""

    def __init__(self, portal, client):
        self._portal, self.client = portal, client

    def ask(self, method, *args):
        return self._portal.call(getattr(self.client, method), *args)

    def call(self, tool, **arguments):
        result = self.ask("call_tool", f"subsched_{tool}", arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def error(self, tool, **arguments):
        result = self.ask("call_tool", f"subsched_{tool}", arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def read(self, path):
        return self.ask("read_resource", f"subsched://{path}").contents[0].text


@contextmanager
def connected(directory):
    argv = ["-m", "subsched_dagster", "--repository", str(directory), "mcp"]
    server = StdioServerParameters(command=sys.executable, args=argv, env=dict(os.environ))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Connection(portal, client)


@pytest.fixture
def mcp(hub):
    with connected(hub.root) as connection:
        yield connection
