"""Places the tasks of a graph on a page: a column for each wave, and a curve for each edge."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from subsched_dagster.scheduling.drawn import DrawnTask
from subsched_dagster.scheduling.overview import TaskView

MAX_BOXES = 200
WIDTH, HEIGHT, _ACROSS, _DOWN, _TOP, _EDGE = 200, 60, 244, 76, 36, 16


@dataclass(frozen=True)
class Box:
    view: TaskView
    x: int
    y: int
    is_critical: bool


@dataclass(frozen=True)
class Layout:
    boxes: list[Box]
    curves: list[tuple[str, bool]]
    """Each edge's SVG path, and whether it is on the critical path."""
    headings: list[tuple[int, str]]
    width: int
    height: int
    left_out: int


def lay_out(tasks: Sequence[DrawnTask], critical_path: Sequence[str]) -> Layout:
    """Lay out at most `MAX_BOXES` tasks. Those that run or need a person go first, then the critical path."""
    critical, steps = set(critical_path), set(pairwise(critical_path))

    def importance(node: DrawnTask) -> tuple[bool, ...]:
        task = node.view.task
        return not (task.claim or task.needs_human), task.key not in critical, task.complete

    in_waves = sorted(tasks, key=lambda node: (node.view.wave is None, node.view.wave or 0))
    shown = {node.view.task.key for node in sorted(in_waves, key=importance)[:MAX_BOXES]}
    columns: dict[str, list[DrawnTask]] = defaultdict(list)
    for node in in_waves:
        if node.view.task.key in shown:
            columns[node.group].append(node)
    boxes: dict[str, Box] = {}
    for column, nodes in enumerate(columns.values()):
        # Beside what it follows, so that fewer edges cross.
        heights = [(fmean([boxes[key].y for key in node.before if key in boxes] or [_TOP]), node) for node in nodes]
        y = _TOP - _DOWN
        for wanted, node in sorted(heights, key=lambda pair: pair[0]):
            key, y = node.view.task.key, max(y + _DOWN, _TOP + int(wanted - _TOP) // _DOWN * _DOWN)
            boxes[key] = Box(node.view, _EDGE + column * _ACROSS, y, key in critical)
    edges = [(before, node.view.task.key) for nodes in columns.values() for node in nodes for before in node.before]
    return Layout(
        list(boxes.values()),
        sorted(
            ((_curve(boxes[a], boxes[b]), (a, b) in steps) for a, b in edges if a in boxes), key=lambda pair: pair[1]
        ),
        [(_EDGE + column * _ACROSS, group.replace("_", " ").capitalize()) for column, group in enumerate(columns)],
        max((box.x for box in boxes.values()), default=0) + WIDTH + _EDGE,
        max((box.y for box in boxes.values()), default=0) + HEIGHT + _EDGE,
        len(tasks) - len(boxes),
    )


def _curve(start: Box, end: Box) -> str:
    """Return the path from one box's right to another's left. Past other columns it runs in the gap between rows."""
    x1, y1, x2, y2 = start.x + WIDTH, start.y + HEIGHT // 2, end.x - 2, end.y + HEIGHT // 2
    gap, lane = _ACROSS - WIDTH, start.y + HEIGHT + (_DOWN - HEIGHT) // 2

    def bend(x: int, y: int, to_x: int, to_y: int) -> str:
        return f"C{x + gap // 2} {y} {to_x - gap // 2} {to_y} {to_x} {to_y}"

    if end.x - start.x <= _ACROSS:
        return f"M{x1} {y1}{bend(x1, y1, x2, y2)}"
    return f"M{x1} {y1}{bend(x1, y1, x1 + gap, lane)}H{x2 - gap}{bend(x2 - gap, lane, x2, y2)}"
