"""Whose fault each error of the pinned CLIs is: the cooldown that it gives the agent, and the remedy that is named."""

import json

import pytest

from subsched_dagster.scheduling.routing import describe
from tests.agents.test_recordings import RECORDED_AT, WEEKLY_RESET, Heard, agent

TASK = None
SERVICE = "RATE_LIMITED_TEMPORARY", ""
CONNECTION = "RATE_LIMITED_TEMPORARY", "check the network"
LOGIN = "AUTH_ERROR", "renews it"
ACCOUNT = "AUTH_ERROR", "with another account"
BILLING = "DISABLED_BILLING", "plan and payments"
MODEL = "DISABLED", "name a model"
EFFORT = "DISABLED", "name an effort"
IMAGE = "DISABLED", "image"
LIMIT = "COOLDOWN_SESSION", ""
CURES = [cure for _, cure in (CONNECTION, LOGIN, ACCOUNT, BILLING, MODEL, EFFORT, IMAGE)]
STREAM = "stream disconnected before completion: "


def message(kind=None, **more):
    return {"type": "assistant", "error": kind, "message": {"content": [{"type": "text", "text": "No."}]}, **more}


def result(status=None, said="No.", **more):
    return {"type": "result", "subtype": "success", "is_error": True, "api_error_status": status, "result": said} | more


def refusal(kind, status=None, said="No.", **more):
    return [message(kind), result(status, said, **more)]


def startup(reason):
    return [result(said=None, subtype="error_during_execution", errors=["No."], startup_failure_reason=reason)]


def retry(kind, status):
    return {"type": "system", "subtype": "api_retry", "error": kind, "error_status": status}


def check(cli, lines, expected, errors="", model=None):
    outcome = Heard(agent(cli, model), map(json.dumps, lines), errors=errors).outcome
    assert outcome.verdict == ("failure" if expected is TASK else "unavailable")
    if expected is TASK:
        assert outcome.cooldown is None
        return
    state, cure = expected
    assert outcome.cooldown.state == state
    told = describe(cli, outcome.cooldown.but(until=RECORDED_AT))
    assert [each for each in CURES for _ in range(told.count(each))] == ([cure] if cure else [])


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        # Each `error` of an assistant's message.
        (refusal("authentication_failed", 401), LOGIN),
        (refusal("cloud_credential_error"), LOGIN),
        (refusal("oauth_org_not_allowed", 403), ACCOUNT),
        (refusal("account_on_hold", 400), ACCOUNT),
        (refusal("verification_required", 403), ACCOUNT),
        (refusal("billing_error", 400), BILLING),
        (refusal("unknown", 400, "API Error: 400 You're out of extra usage."), BILLING),
        (refusal("unknown", 400, "API Error: 400 You have reached your specified API usage limits."), BILLING),
        (refusal("rate_limit", 429), SERVICE),
        (refusal("overloaded"), SERVICE),
        (refusal("server_error", 500), SERVICE),
        (refusal("model_not_found", 404), MODEL),
        (refusal("invalid_request", 400), TASK),
        (refusal("max_output_tokens"), TASK),
        (refusal("unknown"), TASK),
        # A kind that is not known goes by its status.
        *((refusal("new", status), TASK) for status in (400, 413, 422)),
        *((refusal("new", status), SERVICE) for status in (404, 429, 503)),
        *((refusal("new", status), CONNECTION) for status in (302, 407, 408)),
        (refusal("new", 401), LOGIN),
        (refusal("new", 402), BILLING),
        (refusal("new", 403), ACCOUNT),
        # `api_error` outranks both.
        (refusal("unknown", api_error="unexpected_response"), CONNECTION),
        (refusal("server_error", api_error="tls_untrusted_ca"), CONNECTION),
        (refusal("authentication_failed", 403, api_error="network_edge_blocked"), CONNECTION),
        (refusal("authentication_failed", 403, api_error="request_forbidden"), ACCOUNT),
        (refusal("authentication_failed", 403, api_error="token_revoked"), LOGIN),
        (refusal("invalid_request", 400, api_error="claude_code_version_too_old"), IMAGE),
        (refusal("invalid_request", 400, api_error="effort_requires_thinking"), EFFORT),
        (refusal("rate_limit", 429, api_error="model_requires_usage_credits"), MODEL),
        (refusal("rate_limit", 429, api_error="long_context_credits_required"), TASK),
        (refusal("invalid_request", 403, api_error="dlp_request_denied"), TASK),
        (refusal("server_error", api_error="safety_monitor_blocked"), TASK),
        (refusal("server_error", api_error="empty_completion"), TASK),
        (refusal("invalid_request", 413, api_error="request_too_large"), TASK),
        # Words, where the fields mislead.
        (refusal("unknown", 400, "API Error: 400 This organization has been disabled."), ACCOUNT),
        (refusal("unknown", 400, "API Error: 400 We've updated our Consumer Terms and Privacy Policy."), ACCOUNT),
        (refusal("rate_limit", 429, "This service is disabled for your org"), ACCOUNT),
        (refusal("unknown", 400, "API Error: 400 Invalid model name: opus"), MODEL),
        (refusal("unknown", 400, "API Error: 400 This model does not support effort level 'xhigh'."), EFFORT),
        (refusal("unknown", None, "API Error: Connection error."), CONNECTION),
        (refusal("server_error", None, "API Error: Output blocked by content filtering policy"), TASK),
        (refusal("unknown", 400, "API Error: 400 bad text: 'This organization has been disabled'"), TASK),
        # An error that is not the last of the main conversation decides nothing.
        ([message("rate_limit"), message(), result(subtype="error_during_execution")], TASK),
        ([message("rate_limit", parent_tool_use_id="u1"), result(subtype="error_during_execution")], TASK),
        ([message("overloaded"), message(parent_tool_use_id="u1"), result()], SERVICE),
        ([message("overloaded"), result(subtype="error_max_turns")], TASK),
        ([message("server_error"), result(terminal_reason="prompt_too_long")], TASK),
        ([retry("server_error", 500), message()], TASK),
        # It would not start, or ended with no result.
        (startup("org_config_required_unavailable"), CONNECTION),
        (startup("org_signin_ended"), LOGIN),
        (startup("consumer_terms_accept_on_web"), ACCOUNT),
        (startup("cli_version_too_old"), IMAGE),
        ([message(), retry("unknown", None)], CONNECTION),
        ([retry("overloaded", 529)], SERVICE),
        ([message("account_on_hold")], ACCOUNT),
    ],
)
def test_claudes_errors(lines, expected):
    check("claude", lines, expected)


def test_a_long_context_that_the_settings_ask_for_is_their_fault():
    check("claude", refusal("rate_limit", 429, api_error="long_context_credits_required"), MODEL, model="sonnet[1m]")


@pytest.mark.parametrize(
    ("kind", "state", "until"),
    [
        ("seven_day", "COOLDOWN_WEEKLY", WEEKLY_RESET),
        ("seven_day_sonnet", "COOLDOWN_MODEL", WEEKLY_RESET),
        ("seven_day_overage_included", "COOLDOWN_MODEL", WEEKLY_RESET),
        ("overage", "COOLDOWN_SESSION", None),
    ],
)
def test_claudes_limit_is_the_one_that_refused_the_main_conversation(kind, state, until):
    other = {"type": "rate_limit_event", "rate_limit_info": {"rateLimitType": "five_hour", "resetsAt": 1}}
    own = {"rate_limit_info": {"rateLimitType": kind, "resetsAt": WEEKLY_RESET.timestamp()}}
    lines = [other, message("rate_limit", api_error_params=own), result(429, api_error="usage_limit_reached")]
    cooldown = Heard(agent("claude"), map(json.dumps, lines)).outcome.cooldown
    assert cooldown.state == state
    assert cooldown.until == until


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("workspace routing discovery unauthorized (401)", LOGIN),
        ("selected workspace missing from routing discovery", LOGIN),
        ("workspace routing discovery timed out", CONNECTION),
        ("workspace routing discovery missing backend origin", CONNECTION),
        ("Sign in to a government workspace to use the configured government backend.", ACCOUNT),
        ("request timed out", CONNECTION),
        ("Error while reading the server response: connection reset", CONNECTION),
        ("Access blocked by Cloudflare. This usually happens when connecting from a restricted region", CONNECTION),
        ("rate limit exceeded: Slow down.", SERVICE),
        ("Policy-restricted capacity is unavailable. Please try again later.", SERVICE),
        ("You hit your spend cap set in your workspace. Increase your spend cap to continue.", LIMIT),
        ("Your API organization has reached its spend limit.", BILLING),
        ("Quota exceeded. Check your plan and billing details.", BILLING),
        ("unexpected status 402 Payment Required: deactivated_workspace", BILLING),
        ("unexpected status 403 Forbidden: no, url: https://chatgpt.com/", ACCOUNT),
        ("unexpected status 404 Not Found: Model not found nope", MODEL),
        ("unexpected status 407 Proxy Authentication Required: no", CONNECTION),
        ("unexpected status 413 Payload Too Large: big", TASK),
        ("unexpected status 520 <unknown status code>: no", SERVICE),
        ("exceeded retry limit, last status: 401 Unauthorized", LOGIN),
        ("Error running remote compact task: unexpected status 503 Service Unavailable: no", SERVICE),
        ("Error running remote compact task: You\u2019ve hit your usage limit. Try again later.", LIMIT),
        ("Error running remote compact task: Codex ran out of room in the model's context window.", TASK),
        (STREAM + "stream closed before response.completed", CONNECTION),
        (STREAM + "Incomplete response returned, reason: content_filter", TASK),
        (STREAM + "Incomplete response returned, reason: max_output_tokens", TASK),
        (STREAM + "Your input exceeds the context window of this model.", TASK),
        ("""{"detail": "The 'nope' model is not supported when using Codex with a ChatGPT account."}""", MODEL),
        ("""{"detail": "The 'next' model requires a newer version of Codex."}""", IMAGE),
        ('{"error": {"message": "No.", "code": "model_not_found", "param": "model"}}', MODEL),
        ('{"error": {"message": "No.", "code": "unsupported_value", "param": "reasoning.effort"}}', EFFORT),
        ('{"error": {"message": "Bad text: request timed out", "code": null, "param": "input"}}', TASK),
        ("This request has been flagged for possible cybersecurity risk.", TASK),
        ("This request was blocked due to a misalignment policy violation.", TASK),
        ("Your workspace inference hook blocked this request.", TASK),
        ("Image poisoning", TASK),
        ("budget reached", TASK),
        ("internal error; agent loop died unexpectedly", TASK),
    ],
)
def test_codexs_errors(said, expected):
    check("codex", [{"type": "turn.failed", "error": {"message": said}}], expected)


def test_a_failed_codex_turn_says_what_it_spent():
    codex, usage = agent("codex"), {"input_tokens": 300, "cached_input_tokens": 100, "output_tokens": 60}
    codex.read_aside(json.dumps({"payload": {"type": "token_count", "info": {"total_token_usage": usage}}}), None)
    assert Heard(codex, [json.dumps({"type": "turn.failed", "error": {"message": STREAM}})]).outcome.tokens == 260


RECONNECTING = {"type": "error", "message": "Reconnecting... 1/5 (Connection failed: error sending request)"}


@pytest.mark.parametrize(
    ("cli", "lines", "errors", "expected"),
    [
        ("codex", [RECONNECTING], "", CONNECTION),
        ("codex", [RECONNECTING, {"type": "item.completed", "item": {"type": "reasoning"}}], "", TASK),
        ("codex", [], "Error: account/read failed: workspace routing discovery timed out", CONNECTION),
        ("codex", [], "Error: workspace routing discovery unauthorized (401)", LOGIN),
        ("codex", [], "2026-12-25T16:20:00Z ERROR codex_api: error sending request\nthread 'main' panicked", TASK),
        ("claude", [], "Error: connect ECONNREFUSED", CONNECTION),
        ("claude", [], "Segmentation fault", TASK),
    ],
)
def test_an_end_with_no_result(cli, lines, errors, expected):
    check(cli, lines, expected, errors)


@pytest.mark.parametrize(
    ("cli", "lines"),
    [
        ("claude", refusal("model_not_found", 404)),
        ("codex", [{"type": "turn.failed", "error": {"message": "Unsupported model nope"}}]),
    ],
)
def test_a_bad_model_name_leaves_the_other_models_working(cli, lines):
    assert Heard(agent(cli, "nope"), map(json.dumps, lines)).outcome.cooldown.scope == "model:nope"
