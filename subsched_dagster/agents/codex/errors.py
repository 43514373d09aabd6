"""Classifies the errors that Codex reports. It gives no codes, only its own prose or the server's."""

import re

from pydantic import BaseModel, ValidationError

from subsched_dagster.agents.troubles import Trouble, by_status, by_words

_CONTEXT = re.compile(r"(?:(?:Error running remote compact task|Fatal error|Error): )*")
# These carry a cause of any class. Where the cause is not known, the wrapper's class stands.
_WRAPPER = re.compile(
    r"(?:unexpected status|exceeded retry limit, last status:) (?P<status>\d{3})[^:,]*(?:: )?"
    r"|(?P<stream>stream disconnected(?: before completion: )?)|rate limit exceeded:? ?"
)
_WORDS = {
    Trouble.TASK: (
        r"Incomplete response returned|Codex ran out of room|Your input exceeds the context window|Invalid prompt"
        r"|This (request|content) (has been|was) (flagged|blocked)|The input was rejected by the content policy"
        r"|Your workspace inference hook blocked|Request too large|websocket request exceeds"
    ),
    Trouble.LOGIN: (
        r"Not logged in|Failed to refresh token|Your access token could not be refreshed|Token data is not available"
        r"|Your authentication (token|session)|ChatGPT (auth is unavailable|login is required)|Account credential"
        r"|workspace routing (discovery unauthorized|requires a ChatGPT account)|selected workspace missing"
        r"|account changed during workspace routing"
    ),
    Trouble.ACCOUNT: (
        r"Sign in to a government workspace|required ChatGPT backend conflicts|The requested access program is not"
    ),
    Trouble.BILLING: r"To use Codex with your ChatGPT plan|Quota exceeded|Your API \w+ has reached its spend limit",
    Trouble.IMAGE: r"The \S+ model requires a newer version of Codex",
    Trouble.MODEL: (
        r"The \S+ model is not supported|The (requested )?model \S+ does not exist|Model not found|Unsupported model"
        r"|The requested access program cannot be used with this model"
    ),
    Trouble.EFFORT: r"Unsupported value: '(low|medium|high|xhigh)' is not supported with",
    Trouble.SERVICE: (
        r"Selected model is at capacity|We.re currently experiencing high demand|exceeded retry limit"
        r"|(Flex|Policy-restricted) capacity (is )?unavailable|server overloaded"
    ),
    Trouble.CONNECTION: (
        r"Connection failed|Error while reading the server response|error sending request|request timed out"
        r"|Access blocked by Cloudflare|waiting for network|workspace (routing|backend)|invalid workspace backend"
        r"|duplicate workspace in routing|configuration changed during workspace routing|ChatGPT backend changed"
    ),
}
_CODES = {"model_not_found": Trouble.MODEL, "reasoning.effort": Trouble.EFFORT}


class _Fault(BaseModel):
    message: str = ""
    code: str | None = None
    param: str | None = None


class _Body(BaseModel):
    """The body of an HTTP 400 response, which Codex prints as it is."""

    detail: str = ""
    error: _Fault = _Fault()
    status: int | None = None


def without_context(message: str) -> str:
    """Drop the words before an error that only say what Codex was doing."""
    return _CONTEXT.sub("", message, count=1)


def trouble_of(message: str) -> Trouble | None:
    """Classify the message of a failed turn."""
    message = without_context(message)
    if not (wrapper := _WRAPPER.match(message)):
        return _trouble_of_cause(message)
    if cause := _trouble_of_cause(message[wrapper.end() :]):
        return cause
    if wrapper["status"]:
        return by_status(int(wrapper["status"]))
    return Trouble.CONNECTION if wrapper["stream"] else Trouble.SERVICE


def trouble_of_event(message: str) -> Trouble | None:
    """Classify an `error` event, which may announce a retry."""
    if not (retry := re.match(r"Reconnecting\.\.\. ?(?:\d+/\d+ ?)?\(?", message)):
        return trouble_of(message)
    return trouble_of(message[retry.end() :]) or Trouble.CONNECTION


def trouble_of_complaint(line: str) -> Trouble | None:
    """Classify a line of standard error. A fatal one is a chain of causes; the others are a log."""
    if not line.startswith("Error"):
        return None
    starts = (link.end() for link in re.finditer(": ", line))
    return next(filter(None, (trouble_of(line[start:]) for start in starts)), None)


def _trouble_of_cause(message: str) -> Trouble | None:
    try:
        body = _Body.model_validate_json(message)
    except ValidationError:
        return by_words(message, _WORDS)
    return (
        _CODES.get(body.error.code or "")
        or _CODES.get(body.error.param or "")
        or by_words(body.detail or body.error.message, _WORDS)
        or by_status(body.status)
    )
