"""Requests and replies, and the check that a reply has GitHub's shape."""

import hashlib
import json
from dataclasses import dataclass, field

from githubkit_schemas.v2026_03_10 import models

DOCS = "https://docs.github.com/rest"

_valid = set()


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]  # the client's, with names in lower case
    body: bytes = field(default=b"", repr=False)
    status: int | None = None


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    """Something GitHub would not do. Without a message, it is a failed validation of the given fields."""

    def __init__(self, status, message="Validation Failed", /, **error):
        super().__init__(f"{status} {message} {error or ''}".strip())
        self.status, self.message, self.error = status, message, error

    def reply(self):
        data = {"message": self.message, "documentation_url": DOCS, "status": str(self.status)}
        if self.error:
            return json_reply("ValidationError", data | {"errors": [self.error]}, self.status)
        return json_reply("BasicError", data, self.status)


def json_reply(model, data, status=200):
    """Encode one object or a list of them, each checked against githubkit's model of that name.

    For a list of mixed objects, `model` is a function from an object to the name. With none, the reply has
    only some of GitHub's fields, and is not checked.
    """
    if isinstance(data, list):
        body = b"[" + b",".join(_checked(model, item) for item in data) + b"]"
    else:
        body = _checked(model, data)
    return Reply(status, body, {"content-type": "application/json; charset=utf-8"})


def _checked(model, data):
    model = model(data) if callable(model) else model
    text = json.dumps(data).encode()
    key = (model, hashlib.sha256(text).digest())
    if model and key not in _valid:
        getattr(models, model).model_validate_json(text)
        _valid.add(key)
    return text
