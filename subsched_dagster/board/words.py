"""Puts times and names in the few words that a page has room for."""

import re
from datetime import datetime, timedelta

_BROWSERS = {"Firefox": "Firefox|FxiOS", "Edge": "Edg", "Chrome": "Chrome|CriOS", "Safari": "Safari"}
_DEVICES = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "Mac": "Mac",
    "Windows": "Windows",
    "Linux": "Linux",
}


def duration(time: timedelta | float) -> str:
    seconds = max(round(time.total_seconds() if isinstance(time, timedelta) else time), 0)
    minutes = round(seconds / 60)
    if seconds < 60:
        return f"{seconds} s"
    if minutes < 60:
        return f"{minutes} min"
    return (
        f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
        if minutes < 48 * 60
        else f"{minutes // 1440} days"
    )


def time_of_day(moment: datetime) -> str:
    """Return the time in this machine's zone, with as much of the date as it takes to tell it from today."""
    local = moment.astimezone()
    days = abs(local.date() - datetime.now().astimezone().date()).days
    return local.strftime("%H:%M" if days == 0 else "%a %H:%M" if days < 7 else "%d %b %H:%M")


def slug(state: str) -> str:
    """Return a state's name as a CSS class."""
    return state.lower().replace(" ", "-")


def browser_name(user_agent: str) -> str:
    found = (
        next((name for name, sign in table.items() if re.search(sign, user_agent)), "")
        for table in (_BROWSERS, _DEVICES)
    )
    return " on ".join(filter(None, found)) or user_agent[:40] or "Unknown"
