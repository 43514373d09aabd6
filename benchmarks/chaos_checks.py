"""What must hold after a chaos run. Each check returns its violations."""

import re
from collections import Counter

from benchmarks.chaos_victims import processes

# It reports on its output and in a file, as a kill may cut off the one and a fault may remove the other.
AGENT = """
tell() { echo "chaos: $*" >> .ai/chaos.log; echo "chaos: $*"; }
exec 9< .
flock -n 9 || tell "second writer in $SUBSCHED_TASK"
for _ in 1 2 3; do
    line=$(cat /proc/sys/kernel/random/uuid)
    echo "$line" >> "work-$SUBSCHED_TASK.txt"
    git add --all && git commit -qm "Add $line" || exit 1
    tell "commit $SUBSCHED_TASK $line"
    sleep "$2"
done
"""


def told(site, pattern):
    project = site.home.project("app")
    files = [*project.glob("logs/*/*.log"), *project.glob("workspaces/*/*/.ai/chaos.log")]
    return sorted({found for file in files for found in re.findall(f"chaos: {pattern}\n", file.read_text())})


def commits(site):
    return told(site, r"commit (\d+) (\S{36})")


def lost_commits(site):
    history = "\n".join(site.forge.messages("main"))
    return [
        f"#{key}: {line}"
        for key, line in commits(site)
        if line not in history or line not in (site.forge.read("main", f"work-{key}.txt") or "")
    ]


def duplicate_pull_requests(site):
    return [head for head, count in Counter(pull.head for pull in site.forge.pulls.values()).items() if count > 1]


def second_writers(site):
    return told(site, r"second writer in (\d+)")


def stranded_tasks(site):
    tasks = site.tasks()
    keys = [str(number) for number in site.forge.issues if number not in site.forge.pulls]
    return [
        f"#{key}: {tasks[key]['status']}, {tasks[key]['reason']}" if key in tasks else f"#{key}: never queued"
        for key in keys
        if key not in tasks or tasks[key]["status"] != "COMPLETE"
    ]


def repeated_work(site):
    """No gate fails here, so nothing has a reason to go back to the agent."""
    implemented, again = set(), []
    for event in site.events():
        if event.kind == "implemented":
            implemented.add(event.key)
        elif event.kind == "started" and event.message.startswith("implementation") and event.key in implemented:
            again.append(f"#{event.key}")
    return again


def leftovers(site, engine=None):
    found = [f"{each.pid} {each.command.replace(chr(0), ' ')[:100]}" for each in processes(site.folder)]
    return found + (engine.leftovers() if engine else [])


def violations(site, engine=None):
    return {
        "lost commits": lost_commits(site),
        "duplicate pull requests": duplicate_pull_requests(site),
        "second writers": second_writers(site),
        "stranded tasks": stranded_tasks(site),
        "finished stages run again": repeated_work(site),
        "leftover processes and containers": leftovers(site, engine),
    }
