"""The structured reply that a built-in agent ends its work with."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class WorkerReply(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    result: Literal["pass", "failure", "needs_human"]
    summary: str
