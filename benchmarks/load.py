"""Measures the real daemon under load, and at rest. Linux only. It exits 1 if a target is missed.

Usage: python -m benchmarks.load repositories [--repositories 10] [--tasks 500] [--pulls 5] [--seconds 180]
       python -m benchmarks.load tasks [--tasks 200]
       python -m benchmarks.load idle [--tasks 50] [--seconds 120]

With --postgres, each starts a PostgreSQL server for the store and for Dagster's storage.
"""

import argparse
import os
import re
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

from dagster import DagsterInstance

from benchmarks.scratch import conclude, scratch_home
from subsched_dagster.runtime import storage
from subsched_dagster.runtime.daemon import Daemon
from tests.rig.github import GitHubDouble
from tests.rig.postgres import Postgres
from tests.rig.site import CONSENT, WRITE_A_FILE, Site, until

DATABASE_ERROR = re.compile(
    r"database (?:table )?is locked|(?:Operational|Integrity|Database|Interface|Store)Error|deadlock detected|"
    r"could not serialize|too many clients|QueuePool limit|sqlalchemy\.exc|psycopg2?\.|sqlite3\.|"
    r"(?:use|reach) the (?:store|database)"
)
SECONDS_A_PASS = 30
BODY = """Requests to part {0} fail now and then.

## Acceptance

- [ ] A failed request is tried again, **at most three times**.
- [ ] The log names the attempt. See the [guide](https://example.com/{0}).
"""


def repositories(folder, github, options):
    """Each has open pull requests and a running agent, and the daemon does the first sync of all the rest."""
    others = (GitHubDouble(folder / f"github-{n}", f"acme/r{n}", beside=github) for n in range(1, options.repositories))
    sites = [_busy_repository(folder, each, options) for each in (github, *others)]
    github.requests.clear()
    with _daemon(sites[0]) as instance:
        started = time.monotonic()
        for site in sites:
            until(partial(_is_under_way, site, options), timeout=900)
        first_sync = time.monotonic() - started
        time.sleep(35)  # a round of polls posts the status comments
        warm, first, cpu = time.time(), _requests(github.requests), _cpu_seconds(sites[0])
        github.requests.clear()
        _keep_busy(sites, options)
        seconds, later, cpu = time.time() - warm, _requests(github.requests), _cpu_seconds(sites[0]) - cpu
        routes = Counter(re.sub(r"/[^/]*\d[^/]*|/app", "/*", f"{r.method} {r.path}") for r in list(github.requests))
        ended = time.time()
        time.sleep(5)  # reading the ticks is load too
        until(lambda: all(tick.end_timestamp for tick in _ticks(instance) if tick.timestamp < ended))
        ticks = [tick for tick in _ticks(instance) if tick.timestamp < ended]
    hourly = {kind: round(count * 3600 / seconds) for kind, count in later.items()}
    errors = _tick_errors(ticks)
    return {
        "seconds_until_all_are_synced_and_running": round(first_sync),
        "tick_seconds_at_start": _durations(tick for tick in ticks if tick.timestamp < warm),
        "tick_seconds_later": _durations(tick for tick in ticks if tick.timestamp >= warm),
        "passes_started_later": sum(len(tick.run_ids) for tick in ticks if tick.timestamp >= warm),
        "tick_errors": Counter(error.partition(":")[0] for error in errors),
        "requests_at_start": first,
        "requests_an_hour_later": hourly,
        "routes_later": dict(routes.most_common(12)),
        "percent_of_a_core_later": round(100 * cpu / seconds, 1),
        "met": all(_duration(tick) < 5 for tick in ticks)
        and not errors
        and all(first[kind] + hourly[kind] < 5000 for kind in ("rest", "graphql"))
        and sum(hourly.values()) - hourly["git"] < 6000
        and hourly["writes"] < 500,
    }


def tasks(folder, github, options):
    site = Site(folder)
    site.configure(execution={"concurrency": 8})
    manifest = site.manifest(*({"id": f"t{n}", "command": f"touch t{n}"} for n in range(options.tasks)))
    with redirect_stdout(sys.stderr), site:
        started, run, most = time.monotonic(), site.start("run", "--manifest", manifest, "--allow-native"), 0
        while run.poll() is None:
            most = max(most, len(list(site.home.daemon.glob("workers/*.pid"))))
            for log in site.home.daemon.glob("workers/*.log"):  # each is removed with its worker
                with suppress(FileExistsError, FileNotFoundError):
                    (site.scratch / log.name).hardlink_to(log)
            time.sleep(0.3)
        seconds = time.monotonic() - started
    logs = [*site.home.path.rglob("*.log"), *site.scratch.iterdir()]
    texts = [*(log.read_text(errors="replace") for log in logs), *(event.message for event in site.events())]
    with _instance(site) as instance:
        runs, tick_errors = instance.get_runs(), _tick_errors(_ticks(instance))
        texts += [str(entry) for each in runs for entry in instance.all_logs(each.run_id)]
    errors = Counter(found[0] for text in (*texts, *tick_errors) if (found := DATABASE_ERROR.search(text)))
    statuses = Counter(site.statuses().values())
    return {
        "seconds": round(seconds),
        "most_workers_on_record": most,
        "statuses": statuses,
        "runs": Counter(each.status.value for each in runs),
        "tick_errors": Counter(error.partition(":")[0] for error in tick_errors),
        "database_errors": errors,
        "met": run.returncode == 0 and statuses == {"COMPLETE": options.tasks} and not errors,
    }


def idle(folder, github, options):
    """Its tasks all wait for an issue that is not selected."""
    site, blocker = Site(folder, github), github.add_issue("A decision", labels=())
    for number in range(options.tasks):
        github.add_issue(f"Task {number}", f"{BODY.format(number)}\nBlocked by #{blocker}")
    site.cli("allow", *CONSENT)
    with _daemon(site) as instance:
        until(lambda: len(site.statuses()) == options.tasks and len(_ticks(instance)) > 12, timeout=300)
        time.sleep(15)
        started, cpu, peaks = time.monotonic(), _cpu_seconds(site), Counter()
        while (seconds := time.monotonic() - started) < options.seconds:
            peaks |= sum(map(_megabytes, _tree(site.daemon_pid)), Counter())
            time.sleep(2)
        percent = 100 * (_cpu_seconds(site) - cpu) / seconds
    return {
        "percent_of_a_core": round(percent, 1),
        "peak_megabytes": {kind: round(size) for kind, size in peaks.items()},
        "met": percent < 10 and peaks["Rss"] < 600,
    }


def _busy_repository(folder, github, options):
    """Of the issues, a tenth name a blocker in their text, and a tenth have one by GitHub's own relation."""
    site = Site(folder, github, github.repo.partition("/")[2])
    wait = 'until [ -e "$OUT/finish" ]; do sleep 2; done; rm "$OUT/finish"'
    site.agent(f'if [ "$SUBSCHED_TASK" -gt {options.pulls} ]; then {wait}; fi; {WRITE_A_FILE}')
    site.configure(execution={"ci_monitoring": True})
    for number in range(1, options.tasks + 1):
        body = BODY.format(number) + (f"\nBlocked by #{number - 1}" if number % 10 == 8 else "")
        github.add_issue(f"Task {number}", body, blocked_by=[number - 1] * (number % 10 == 0))
    site.allow("--issues", ",".join(str(number + 1) for number in range(options.pulls)))
    assert set(site.drain().values()) == {"READY_FOR_REVIEW"}
    site.cli("allow", *CONSENT)
    return site


def _keep_busy(sites, options):
    """Each repository has an issue edited every minute. In turn, one's agent finishes, so that its next pass starts."""
    for second, finishing in zip(range(0, options.seconds, SECONDS_A_PASS), cycle(sites), strict=False):
        for site in sites if second % 60 == 0 else ():
            site.github.edit_issue(options.tasks, title=f"Edited after {second} s")
        (finishing.scratch / "finish").touch()
        time.sleep(SECONDS_A_PASS)


def _is_under_way(site, options):
    with (project := site.project).store.read() as ledger:
        queued = len(ledger.keys(project.name))
    time.sleep(1)  # so that looking adds no load
    return queued == options.tasks and len(list(site.scratch.glob("*.calls"))) > options.pulls


@contextmanager
def _daemon(site):
    daemon = Daemon(site.home, site.project.store)
    with redirect_stdout(sys.stderr), site:
        site.home.daemon.mkdir(exist_ok=True)
        daemon.ensure(None)
        until(daemon.ready_mark.exists, timeout=300)
        with _instance(site) as instance:
            yield instance


def _instance(site):
    os.environ.update(storage.variables(site.home))
    return DagsterInstance.from_config(str(site.home.dagster))


def _ticks(instance):
    states = instance.all_instigator_state()
    return [tick for state in states for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id)]


def _tick_errors(ticks):
    return [tick.error.to_string() for tick in ticks if tick.error]


def _duration(tick):
    return tick.end_timestamp - tick.timestamp


def _durations(ticks):
    by_sensor = defaultdict(list)
    for tick in ticks:
        by_sensor[tick.instigator_name.rpartition("__")[2]].append(_duration(tick))
    return {
        name: f"median {median(times):.2f}, worst {max(times):.2f}, of {len(times)}"
        for name, times in by_sensor.items()
    }


def _requests(requests):
    """Count by kind. A 304 is free of the hourly allowance, but not of the secondary limits."""

    def kind(request):
        if ".git/" in request.path:
            return "git"
        if request.path == "/graphql":
            return "graphql"
        return "writes" if request.method != "GET" else "not_modified" if request.status == 304 else "rest"

    return dict.fromkeys(("rest", "graphql", "not_modified", "writes", "git"), 0) | Counter(map(kind, list(requests)))


def _stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _tree(root):
    children = defaultdict(list)
    for entry in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            children[int(_stat(entry)[1])].append(int(entry))
    found = [root]
    for pid in found:
        found += children[pid]
    return found


def _cpu_seconds(site):
    """Of the supervisor and all below it, with the children that have ended."""
    total = 0
    for pid in _tree(site.daemon_pid):
        with suppress(OSError):
            total += sum(map(int, _stat(pid)[11:15]))
    return total / os.sysconf("SC_CLK_TCK")


def _megabytes(pid):
    with suppress(OSError):
        sizes = re.findall(r"^(Rss|Pss): +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
        return Counter({kind: int(size) * 1024 / 1e6 for kind, size in sizes})
    return Counter()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for measure, defaults in {
        repositories: {"repositories": 10, "tasks": 500, "pulls": 5, "seconds": 180},
        tasks: {"tasks": 200},
        idle: {"tasks": 50, "seconds": 120},
    }.items():
        command = commands.add_parser(measure.__name__)
        command.set_defaults(measure=measure)
        command.add_argument("--postgres", action="store_true")
        for name, default in defaults.items():
            command.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with scratch_home("load") as folder, ExitStack() as stack:
        if options.postgres:
            os.environ["SUBSCHED_DATABASE_URL"] = stack.enter_context(Postgres()).new_database()
        github = stack.enter_context(GitHubDouble(folder / "github"))
        os.environ["GH_TOKEN"] = github.token
        report = options.measure(folder, github, options)
        conclude(report, met=report["met"])


if __name__ == "__main__":
    main()
