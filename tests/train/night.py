"""A night of pull requests for the train: each task writes a file, and the gate fails if it has two that clash."""

from subsched_dagster.loops.dispatching import reserve_next

GATE = """echo gate >> "$1"
for file in file-*.txt; do
    for other in $(sed -n 's/^clashes //p' "$file" 2>/dev/null); do
        if [ -e "file-$other.txt" ]; then echo "test_$other fails"; exit 1; fi
    done
done
[ ! -e red ]
"""


def open_pulls(site, count, clashes=(), blocked_by=(), scripts=(), **settings):
    """Have `count` issues worked on. `clashes` gives, by task, the other with which its first attempt clashes."""
    (gate := site.scratch / "gate.sh").write_text(GATE)
    cases = [
        f'{key}) [ $CALL != 1 ] || echo "clashes {other}" > file-{key}.txt;;' for key, other in dict(clashes).items()
    ]
    cases += [f"{key}) {script};;" for key, script in dict(scripts).items()]
    site.agent(f'echo "call $CALL" > "file-$SUBSCHED_TASK.txt"; case $SUBSCHED_TASK in {" ".join(cases)} esac')
    site.configure(verification={"commands": [f"sh {gate} {site.scratch}/gates"]}, **settings)
    for key in range(1, count + 1):
        site.forge.add_issue(f"Feature {key}", blocked_by=dict(blocked_by).get(key, ()))
    site.allow()
    site.drain()
    gates(site)
    return {int(key): task["pr"] for key, task in site.tasks().items()}


def gates(site):
    """Return how many gates have run since this was last asked."""
    log = site.scratch / "gates"
    count = len(log.read_text().split()) if log.exists() else 0
    log.write_text("")
    return count


def allow_merging(site, when="gated", **merge):
    site.configure(merge={"when": when, **merge})
    site.allow("--allow-merge")


def settle(site, rounds=1):
    for _ in range(rounds):
        site.poll()
        statuses = site.drain()
    return statuses


def merged(site):
    """Return the tasks whose pull requests the forge has merged."""
    return sorted(int(pull.head.rpartition("-")[2]) for pull in site.forge.pulls.values() if pull.merged)


def run_trial(site):
    if isinstance(reserved := reserve_next(site.project, or_trial=True), str):
        return False
    [(_, dispatch)] = reserved
    site.launch(dispatch.key, *dispatch.stages)
    return True
