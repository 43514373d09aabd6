"""Runs commands under strace in a throw-away clone, to learn which files they really use."""

import fnmatch
import os
import re
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.local import source_of
from subsched_dagster.graph.strace import CALLS, Trace
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import Command, Listener, owner_of
from subsched_dagster.sandbox.output import Lines, Tail
from subsched_dagster.sandbox.reaping import reap
from subsched_dagster.stages.gate.bench import Bench
from subsched_dagster.stages.runner.journal import Journal
from subsched_dagster.text import one_line
from subsched_dagster.workspace import files
from subsched_dagster.workspace.repository import EXCLUDED

# The trace comes on stdout, and all that the command prints on stderr. So there is no log file that could
# fill the disk or be swapped for a link. `?` allows for calls that a processor does not have.
_STRACE = f"strace -f -q -y -s 0 --seccomp-bpf -e 'trace={','.join(f'?{call}' for call in CALLS)}' -o '|cat'"
_SCRIPT = f"""pwd -P && exec {_STRACE} sh -c 'exec sh -c "$1" >&2' sh "$1" """
_TOOLS_OWN = re.compile("|".join(fnmatch.translate(name.strip("/")) for name in (".git", ".tox", *EXCLUDED.split())))


def trace_commands(
    project: Project, commit: str, commands: Mapping[str, str], say: Callable[[str], None]
) -> dict[str, tuple[dict[str, float], dict[str, float]]]:
    """Run each task's command, and return the files that it read and wrote.

    The commands share one clone, so a later one finds what earlier ones made.
    """
    if not commands:
        return {}
    sandbox, scratch, owner = project.sandbox, project.folder / "trace", owner_of(project.name, "-trace")
    with (
        FileLock(project.home.lock(f"trace-{project.name}")),
        closing(Journal(project.folder / "logs" / "trace.log", say)) as journal,
    ):
        if project.settings.isolation.contained:
            reap(project.home, owner)
        files.remove(scratch)  # like those containers, what a killed trace has left
        try:
            bench = Bench(sandbox, project.settings, scratch / "checkout", scratch / "cache", owner, journal)
            project.repository.contents.fetch(lambda: source_of(project.checkout), commit, commit)
            project.repository.clone(bench.checkout, "trace", commit, "base", commit)
            _check_strace(bench)
            if failed := [trial for trial in bench.set_up() if not trial.ended.ok]:
                journal.say(f"The setup failed ({failed[0]}), so commands may stop early. See {journal.path}")
            return {key: _trace(bench, key, command) for key, command in commands.items()}
        finally:
            files.remove(scratch)


def _check_strace(bench: Bench) -> None:
    errors = Tail(400)
    command = Command(("sh", "-c", _SCRIPT, "sh", "true"), bench.checkout, bench.owner, timeout=60)
    ended = bench.sandbox.run(command, Listener(stderr=errors.feed))
    if ended.code == 127 and bench.settings.isolation.contained:
        raise SubschedError(
            "the sandbox image has no strace; build it again with `subsched isolation setup`,"
            " or add the strace package to your own image"
        )
    if ended.code == 127:
        raise SubschedError(
            "strace is not installed; on Linux install it (`apt-get install strace`),"
            " and elsewhere use containers (`subsched isolation setup`)"
        )
    if not ended.ok:
        raise SubschedError(f"strace cannot trace in this sandbox ({ended}): {one_line(str(errors), 400)}")


def _trace(bench: Bench, key: str, line: str) -> tuple[dict[str, float], dict[str, float]]:
    isolation, limits, journal = bench.settings.isolation, bench.settings.execution, bench.journal
    command = Command(
        argv=("sh", "-c", _SCRIPT, "sh", line),
        workspace=bench.checkout,
        owner=bench.owner,
        timeout=min(limits.agent_timeout_seconds, limits.max_task_runtime),
        env={"SUBSCHED_TASK": key, "SUBSCHED_STAGE": "implementation", "SUBSCHED_SLOT": "1"},
        hosts=tuple(isolation.allow_hosts) or (() if isolation.network else None),
        cache=bench.cache,
    )
    journal.say(f"Tracing {key}: {one_line(line)}")
    before, trace = _listing(bench.checkout), Trace()
    # strace would wait for what the command leaves in the background, which a shell task does not.
    listener = Listener(
        Lines(trace.feed).feed, journal.write, journal.say, lambda: bool(trace.ending or trace.overflowed)
    )
    ended = bench.sandbox.run(command, listener)
    ending = "made too many calls to follow" if trace.overflowed else trace.ending or str(ended)
    if ending != "exited with 0":
        journal.say(f"{key}: {ending}; what it touched until then still counts. See {journal.path}")
    reads, writes = trace.access(before, _listing(bench.checkout))
    return {path: value for path, value in reads.items() if not any(map(_TOOLS_OWN.match, path.split("/")))}, writes


def _listing(checkout: Path) -> set[str]:
    """Return the paths of a checkout's files and links, without following any link."""
    found, pending = set(), [] if checkout.is_symlink() else [""]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(checkout / folder) as entries:
                for entry in entries:
                    if _TOOLS_OWN.match(entry.name) or not entry.name.isprintable():
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{folder}{entry.name}/")
                    else:
                        found.add(folder + entry.name)
        except OSError:  # the command made it unreadable
            continue
    return found
