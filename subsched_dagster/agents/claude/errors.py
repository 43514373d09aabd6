"""Classifies the errors that Claude Code reports, from its most exact field to its least."""

import re

from subsched_dagster.agents.claude.stream import StreamLine
from subsched_dagster.agents.troubles import Trouble, by_status, by_words


def _table(names: dict[Trouble, str]) -> dict[object, Trouble]:
    """Return a lookup from each of the space-separated names to its kind of error."""
    return {name: trouble for trouble, words in names.items() for name in words.split()}


# Any other reason to refuse to start lies in the image.
_STARTUP_FAILURES = _table(
    {
        Trouble.CONNECTION: "org_verify_failed remote_settings_required_unavailable org_config_required_unavailable",
        Trouble.LOGIN: "gateway_signin_required org_signin_ended",
        Trouble.ACCOUNT: """org_pin_mismatch org_config_refused gateway_access_denied
            consumer_terms_review_in_terminal consumer_terms_accept_on_web""",
        Trouble.TASK: "cwd_unavailable",
    }
)
_API_ERRORS = _table(
    {
        Trouble.TASK: """prompt_too_long request_too_large message_over_context_limit autocompact_thrashing
            max_output_tokens long_context_credits_required dlp_request_denied safety_monitor_blocked conversation_ended
            pdf_too_large pdf_password_protected pdf_invalid image_too_large many_image_dimension_limit media_removed
            tool_history_mismatch malformed_tool_use_exhausted empty_completion""",
        Trouble.CONNECTION: """connection_failed no_response request_timeout stream_idle_timeout computer_slept
            tls_untrusted_ca tls_cert_signature_failure tls_cert_invalid client_certificate network_edge_blocked
            unexpected_response gateway_content_type check_refused_on_route""",
        Trouble.LOGIN: """no_credential token_revoked invalid_credential_header stored_login_refused
            oauth_refresh_store_refused provider_credentials gateway_signin_required gateway_session_expired
            named_profile_unusable login_replaces_organization_sign_in api_key_auth_disabled org_disabled_credential""",
        Trouble.ACCOUNT: "request_forbidden field_not_granted",
        Trouble.MODEL: """model_not_allowed model_requires_usage_credits consent_unanswered no_allowed_fallback
            model_substitution_disabled advisor_incompatible""",
        Trouble.EFFORT: "effort_requires_thinking",
        Trouble.IMAGE: "claude_code_version_too_old",
    }
)
# Subtypes and terminal reasons.
_ENDINGS = _table(
    {
        Trouble.TASK: """error_max_turns error_max_budget_usd error_max_structured_output_retries max_turns
            budget_exhausted structured_output_retry_exhausted prompt_too_long blocking_limit rapid_refill_breaker
            image_error malformed_tool_use_exhausted conversation_ended"""
    }
)
# `invalid_request` and `unknown` say too little; the status decides.
_KINDS = _table(
    {
        Trouble.TASK: "max_output_tokens",
        Trouble.SERVICE: "rate_limit overloaded server_error",
        Trouble.LOGIN: "authentication_failed cloud_credential_error",
        Trouble.ACCOUNT: "oauth_org_not_allowed account_on_hold verification_required",
        Trouble.BILLING: "billing_error",
        Trouble.MODEL: "model_not_found",
    }
)
# For what has no kind of its own, or a misleading one.
_WORDS = {
    Trouble.TASK: r"Output blocked by content filtering|Claude Code is unable to respond to this request",
    Trouble.ACCOUNT: (
        r"(This|Your) (organization|account) has been (disabled|suspended)|This service is disabled for your org"
        r"|We.ve updated our Consumer Terms"
    ),
    Trouble.BILLING: r"You.re out of extra usage|You have reached your specified (workspace )?API usage limits",
    Trouble.MODEL: r"Invalid model name|Claude \w+ is not available with",
    Trouble.EFFORT: r"This model does not support (the )?effort|output_config\.effort",
    Trouble.CONNECTION: (
        r"Unable to connect|Connection (error|refused|reset|closed)|Request timed out|fetch failed|socket hang up"
        r"|(connect |read |getaddrinfo )?(ECONNREFUSED|ECONNRESET|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|E(NET|HOST)UNREACH)"
    ),
}
_PREFIX = re.compile(r"(?:API )?Error: (?:(\d{3}) )?")


def trouble_of(result: StreamLine, kind: object, model: str | None) -> Trouble | None:
    """Classify a failed result. `kind` is the `error` of the main conversation's last message."""
    if result.startup_failure_reason:
        return _STARTUP_FAILURES.get(result.startup_failure_reason, Trouble.IMAGE)
    if result.api_error == "long_context_credits_required" and "[1m]" in (model or ""):
        return Trouble.MODEL  # the settings ask for the long context, whatever the task
    words, status = _without_prefix(result.said)
    return (
        _API_ERRORS.get(result.api_error)
        or _ENDINGS.get(result.subtype)
        or _ENDINGS.get(result.terminal_reason)
        or by_words(words, _WORDS)
        or _KINDS.get(str(kind))
        or by_status(result.api_error_status or status)
    )


def trouble_of_retry(retry: StreamLine) -> Trouble | None:
    """Classify the error that a call was still retrying when it ended. With no status, there was no response."""
    if retry.error_status is None and retry.error in ("unknown", "server_error", None):
        return Trouble.CONNECTION
    return _KINDS.get(str(retry.error)) or by_status(retry.error_status)


def trouble_of_complaint(line: str) -> Trouble | None:
    """Classify a line of standard error."""
    words, status = _without_prefix(line)
    return by_words(words, _WORDS) or by_status(status)


def _without_prefix(said: str) -> tuple[str, int | None]:
    """Split a message into its own words and the HTTP status before them, if any."""
    if not (prefix := _PREFIX.match(said)):
        return said, None
    return said[prefix.end() :], int(prefix[1]) if prefix[1] else None
