"""The structured reply that an agent ends with: a result for work, a verdict for a review."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY
from subsched_dagster.core.outcome import Outcome, Verdict
from subsched_dagster.core.task import Review
from subsched_dagster.text import head, printable


class WorkerReply(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    result: Literal["pass", "failure", "needs_human"]
    summary: str


class ReviewReply(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    verdict: Literal["APPROVE", "REQUEST_CHANGES"]
    summary: str
    findings: list[str]


def reply_schema(*, review: bool) -> str:
    return json.dumps((ReviewReply if review else WorkerReply).model_json_schema())


def with_reply(outcome: Outcome, text: str, *, review: bool) -> Outcome:
    """No CLI guarantees the reply. Work without one counts as done, and the gate decides; a review has failed."""
    try:
        if not review:
            reply = WorkerReply.model_validate_json(text)
            return outcome.but(verdict=Verdict(reply.result), summary=head(printable(reply.summary), MAX_SUMMARY))
        judged = ReviewReply.model_validate_json(text)
    except ValidationError:
        return outcome.but(verdict=Verdict.FAILURE, summary="it gave no valid verdict") if review else outcome
    summary = head(printable(judged.summary), MAX_SUMMARY)
    findings = tuple(head(printable(finding), 2000) for finding in judged.findings[:50])
    return outcome.but(
        summary=summary, review=Review(approves=judged.verdict == "APPROVE", summary=summary, findings=findings)
    )
