"""The structured reply that an agent ends with: a result for work, a verdict for a review."""

import json
import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY
from subsched_dagster.lifecycle.outcome import Outcome, Review, Verdict
from subsched_dagster.text import head, one_line, printable


class WorkerReply(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    result: Literal["pass", "failure", "needs_human"]
    summary: str
    title: str | None = None
    reply: str | None = None


class ReviewReply(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    verdict: Literal["APPROVE", "REQUEST_CHANGES"]
    summary: str
    findings: list[str]


class JudgeReply(ReviewReply):
    # No bounds in the schema: not every provider's structured output takes them.
    correctness: int
    style: int
    completeness: int


ReplyType = type[WorkerReply] | type[ReviewReply]
_JUDGEMENT: TypeAdapter[ReviewReply] = TypeAdapter(JudgeReply | ReviewReply)


def reply_schema(asked: ReplyType, *, strict: bool = False) -> str:
    """Return the JSON schema of a reply. OpenAI takes only a `strict` one, which has no optional field."""
    schema = asked.model_json_schema()
    if strict:
        schema["required"] = list(schema["properties"])
        for field in schema["properties"].values():
            field.pop("default", None)
    return json.dumps(schema)


def with_words(outcome: Outcome, summary: str | None, title: str | None, reply: str | None) -> Outcome:
    """Return the outcome with what a working agent has written for people, printable and of bounded length."""
    summary, reply = (head(printable(text or ""), MAX_SUMMARY) for text in (summary, reply))
    return outcome.but(summary=summary, title=one_line(title or "", 1000), reply=reply.strip())


def with_reply(outcome: Outcome, text: str, asked: ReplyType) -> Outcome:
    """Return the outcome with the agent's structured reply added to it.

    No CLI guarantees a reply. Work without one counts as done, and the gate decides; a review without one has failed.
    """
    try:
        if asked is WorkerReply:
            reply = WorkerReply.model_validate_json(text)
            outcome = with_words(outcome, reply.summary, reply.title, reply.reply)
            return outcome.but(verdict=Verdict(reply.result), permanent=says_no_retry(outcome.summary))
        judged = _JUDGEMENT.validate_json(text)
    except ValidationError:
        return (
            outcome
            if asked is WorkerReply
            else outcome.but(verdict=Verdict.FAILURE, summary="it gave no valid verdict")
        )
    summary = head(printable(judged.summary), MAX_SUMMARY)
    findings = tuple(head(printable(finding), 2000) for finding in judged.findings[:50])
    marks = {name: min(max(mark, 0), 10) for name, mark in judged if isinstance(mark, int)}
    review = Review(approves=judged.verdict == "APPROVE", summary=summary, findings=findings, marks=marks)
    return outcome.but(summary=summary, review=review)


def says_no_retry(text: str) -> bool:
    """Return whether the text has the word that marks a failure as permanent."""
    return re.search(r"\bNO_RETRY\b", text) is not None
