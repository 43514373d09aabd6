"""Times the board's first page at 5,000 tasks, and how soon an open page hears of a change. It exits 1 past a target.

Usage: python -m benchmarks.board

The tasks are in chains of 50. In each chain ten are complete, and the next asks a question, has a pull request or is
ready. The server is in this process. A page is asked for once two seconds after a task has changed, as
when a person opens the board, and once straight after a change, as by a page that is open.
"""

import time
from datetime import UTC, datetime
from statistics import median

from benchmarks.scratch import conclude, scratch_home
from subsched_dagster.lifecycle.holds import Hold, HoldCode
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations import control
from subsched_dagster.runtime.dagster_cli import collect_rarely
from tests.rig.board import serving_board
from tests.rig.site import Site

TASKS, CHAIN, COMPLETE, TRIALS = 5000, 50, 10, 15
PAGE_MS, UPDATE_MS = 300, 2000


def task(number):
    chain, place = divmod(number, CHAIN)
    needs = (f"t{number - 1}",) if place else ()
    spec = Spec(source="manifest", title=f"Task {number}", body="Some text. " * 50, depends_on=needs, origin="first")
    made = Task(project="app", key=f"t{number}", spec=spec)
    if place < COMPLETE:
        return made.but(stage=None, finished_at=datetime.now(UTC))
    pr = PullRequest(number=number, url=f"https://forge.example/pull/{number}", state="open", head="0" * 40)
    asking = Hold(code=HoldCode.AGENT_ASKED, reason="it asks", detail="Which **colour**?", since=datetime.now(UTC))
    return [made.but(hold=asking), made.but(stage=Stage.MERGE, pr=pr), made][chain % 3] if place == COMPLETE else made


def page_ms(board):
    started = time.perf_counter()
    assert "need you" in board.html()
    return round((time.perf_counter() - started) * 1000)


def main():
    collect_rarely()  # as the real server does
    with scratch_home("board") as folder:
        (site := Site(folder)).allow_tasks("first")
        with (project := site.project).store.write() as ledger:
            for number in range(TASKS):
                ledger.save(task(number))
        with serving_board(site.home) as board:
            page_ms(board)
            pages, hurried, updates = [], [], []
            for trial in range(TRIALS):
                with board.http.stream("GET", "changes") as stream:
                    next(stamps := (line for line in stream.iter_lines() if line.startswith("data")))
                    started = time.perf_counter()
                    control.cancel(project, f"t{TASKS - 1 - trial}")
                    next(stamps)
                hurried.append(page_ms(board))
                updates.append(round((time.perf_counter() - started) * 1000))
                control.uncancel(project, f"t{TASKS - 1 - trial}")
                time.sleep(2)
                pages.append(page_ms(board))
        report = {
            "page_straight_after_a_change_ms": median(hurried),
            "page_ms": median(pages),
            "slowest_page_ms": max(pages),
        }
        report["slowest_update_ms"] = max(updates)
        conclude(report, met=median(pages) <= PAGE_MS and max(updates) <= UPDATE_MS)


if __name__ == "__main__":
    main()
