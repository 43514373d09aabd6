"""How the scripted model tells each CLI of its quota."""

import time

from tests.rig.model import ACCOUNT, error

HOUR, DAY = 3600, 86_400


def soon(seconds):
    return int(time.time()) + seconds


def is_codex(request):
    return request.host == "chatgpt.com"


def claude_use(five_hour=0.12, reset=None, overage="rejected", **more):
    state, reset = "rejected" if five_hour >= 1 else "allowed", reset or soon(2 * HOUR)
    values = {"status": state, "representative-claim": "five_hour", "reset": reset, "overage-status": overage}
    values |= {"5h-status": state, "5h-utilization": five_hour, "5h-reset": reset}
    values |= {"7d-status": "allowed", "7d-utilization": 0.34, "7d-reset": soon(3 * DAY), **more}
    return {f"anthropic-ratelimit-unified-{name.replace('_', '-')}": value for name, value in values.items()}


def claude_limit(reset):
    return error(429, "rate_limit_error", "This request would exceed your rate limit.", headers=claude_use(1.0, reset))


def codex_use(five_hour=12, reset=None, credits=False):
    values = {
        "primary-used-percent": five_hour,
        "primary-window-minutes": 300,
        "primary-reset-at": reset or soon(2 * HOUR),
    }
    values |= {"secondary-used-percent": 34, "secondary-window-minutes": 10080, "secondary-reset-at": soon(3 * DAY)}
    values |= {
        "credits-has-credits": str(credits).lower(),
        "credits-unlimited": "false",
        "credits-balance": 250 * credits,
    }
    return {f"x-codex-{name}": value for name, value in values.items()}


def codex_limit(reset, headers=None):
    body = {"error": {"type": "usage_limit_reached", "message": "Limit", "plan_type": "plus", "resets_at": reset}}
    return {"status": 429, "body": body, "headers": codex_use(100, reset) if headers is None else headers}


def serve_codex_usage(model, five_hour=12, credits=False):
    """What the app server reads without a model call."""

    def window(used, seconds, left):
        return {
            "used_percent": used,
            "limit_window_seconds": seconds,
            "reset_after_seconds": left,
            "reset_at": soon(left),
        }

    windows = {
        "primary_window": window(five_hour, 5 * HOUR, 2 * HOUR),
        "secondary_window": window(34, 7 * DAY, 3 * DAY),
    }
    model.routes["/wham/usage"] = (
        200,
        {
            "plan_type": "plus",
            "account_id": ACCOUNT,
            "user_id": "user-dummy",
            "rate_limit": {"allowed": five_hour < 100, "limit_reached": five_hour >= 100, **windows},
            "credits": {"has_credits": credits, "unlimited": False, "balance": str(250 * credits)},
        },
    )
