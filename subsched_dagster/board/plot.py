"""Works out the plot of an agent's quota. All positions are in percent, so that it fits any width."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from subsched_dagster.views.quota import QuotaHistory

_AHEAD = timedelta(hours=6)
"""A later reset, such as a week's, is only named, or it would squeeze the night into a corner."""
_SHORTEST = timedelta(minutes=1)


@dataclass(frozen=True)
class Plot:
    start: datetime
    end: datetime
    now: float
    lines: dict[str, str]
    """Each window's points, for an SVG polyline."""
    calls: list[tuple[float, float]]
    """Each one's start and width, as for `rests`."""
    rests: list[tuple[float, float]]
    resets: list[tuple[float, datetime]]


def plot(history: QuotaHistory) -> Plot | None:
    """Return the plot of the last day and the next resets. None if there is nothing to draw."""
    now, status = history.survey.situation.now, history.status
    if not (times := [*(reading.at for reading in history.readings), *(start for start, _ in history.calls)]):
        return None
    known = {window.resets_at for reading in history.readings[-1:] for window in reading.windows} | {status.reset_at}
    start = min(*times, now - _SHORTEST)
    resets = sorted(
        {
            reset.replace(second=0, microsecond=0): reset for reset in known if reset and start < reset < now + _AHEAD
        }.values()
    )
    end = max([now, *resets])
    end += (end - start) / 25

    def x(moment: datetime) -> float:
        return round(100 * (min(moment, end) - start) / (end - start), 2)

    def line(name: str) -> str:
        """Use holds between readings, and falls to nothing at a reset."""
        samples = [(reading.at, each) for reading in history.readings for each in reading.windows if each.name == name]
        points = []
        for (at, window), until in zip(samples, [*(at for at, _ in samples[1:]), now], strict=True):
            reset = window.resets_at if window.resets_at and at < window.resets_at < until else None
            points += [(at, window.used), (reset or until, window.used), *([(reset, 0), (until, 0)] if reset else [])]
        return " ".join(f"{x(at)},{100 - min(used, 100):g}" for at, used in points)

    return Plot(
        start,
        end,
        x(now),
        {name: line(name) for name in sorted({each.name for reading in history.readings for each in reading.windows})},
        [(x(began), max(round(x(ended) - x(began), 2), 0.3)) for began, ended in history.calls],
        [(x(began), max(round(x(ended) - x(began), 2), 0)) for began, ended in history.rests],
        [(x(reset), reset) for reset in resets],
    )
