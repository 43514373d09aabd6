"""The structured reply that a built-in agent ends its work with."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY
from subsched_dagster.core.outcome import Outcome, Verdict
from subsched_dagster.text import head, printable


class WorkerReply(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    result: Literal["pass", "failure", "needs_human"]
    summary: str


def reply_schema() -> str:
    return json.dumps(WorkerReply.model_json_schema())


def with_reply(outcome: Outcome, text: str) -> Outcome:
    """Neither CLI guarantees the reply. Without one the call counts as done, and the gate decides."""
    try:
        reply = WorkerReply.model_validate_json(text)
    except ValidationError:
        return outcome
    return outcome.but(verdict=Verdict(reply.result), summary=head(printable(reply.summary), MAX_SUMMARY))
