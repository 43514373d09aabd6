"""Lands twenty dependent issues on the test cluster, while one node dies, one is cut off, and the daemon is deleted."""

import random
import re
import shlex
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from benchmarks import chaos_checks
from tests.rig.cluster.release import Release
from tests.rig.model import HOSTS, Model, bash, text
from tests.rig.site import CONSENT, until

LEVELS = [4] * 5
PATIENCE_SECONDS = 1500

# Each call commits lines that name it. One that is asked to stay goes on for ever, so a node that is cut off does too.
WORK = """
call=$(cut -c 1-8 /proc/sys/kernel/random/uuid) number=0
exec 9< .
flock -n 9 || echo "second writer in $SUBSCHED_TASK" | tee -a "work-$SUBSCHED_TASK.txt"
echo "$call" > .ai/call
while [ $((number += 1)) -le 4 ] || grep -qs "$call" .ai/stay; do
    echo "$call $number" >> "work-$SUBSCHED_TASK.txt"
    git add --all && git commit -qm "chore: add $call $number" && echo "$call $number" >> .ai/committed
    sh -c 'sleep 2; :' "call-$call"
done
"""


def say(words):
    print(time.strftime("%H:%M:%S"), words, file=sys.stderr, flush=True)


class Night:
    def __init__(self, cluster, site):
        self.cluster, self.forge, self.model = cluster, site.forge, Model()
        cluster.engine.serve_https(*HOSTS, handler=self.model.handler)
        self.model.script(lambda request: text("Done.") if request.turn else bash(f"sh -c {shlex.quote(WORK)}"))
        site.configure(
            agents={"claude": {"concurrency": 1}, "scripted": {"command": ["sh", "-c", WORK], "priority": 1}},
            execution={"concurrency": 4},
            verification={"commands": ["test -s README.md"]},
            forge={"completion": {"close_issue": True}},
            merge={"when": "gated", "method": "merge"},
        )
        self.release, self.keys, before, graph = Release(cluster, site), [], [], random.Random(1)
        for size in LEVELS:
            before = [
                self.forge.add_issue("A task", blocked_by=graph.sample(before, min(len(before), 2)))
                for _ in range(size)
            ]
            self.keys += before
        self.committed, self.nodes, self.faults = set(), {}, []

    def run(self):
        started, over, seconds = time.monotonic(), threading.Event(), None
        self.release.install()
        self.release.log_in()
        self.release.subsched("allow", *CONSENT, "--allow-merge")
        threading.Thread(target=self._watch, args=(over,), daemon=True).start()
        until(self._victim, PATIENCE_SECONDS)
        self.release.kubectl("delete", "pods", "-l", "subsched.role=daemon")
        self.faults.append({"fault": "the daemon's pod was deleted, while agents worked"})
        self.release.kubectl(
            "wait", "--for", "condition=Ready", "pods", "-l", "subsched.role=daemon", "--timeout", "3m"
        )
        self._strike("kill", "start", 3 - self._daemons_node())
        self._strike("cut", "mend", self._daemons_node())  # which takes the daemon too
        with suppress(AssertionError):  # the report says what is missing
            until(lambda: self._landed() == len(self.keys), PATIENCE_SECONDS)
            seconds = round(time.monotonic() - started)
            until(lambda: not self._leftovers(), 300)
        over.set()
        return self._report(seconds)

    def _strike(self, fault, cure, node):
        """Strike a node on which an agent is at work, and cure it once that task's next attempt has committed."""
        self.cluster.kubectl("cordon", f"node{3 - node}")  # so that the next agent starts there
        try:
            key, call = until(lambda: self._victim(node), PATIENCE_SECONDS)
        finally:
            self.cluster.kubectl("uncordon", f"node{3 - node}")
        self._note_commits()
        self.cluster.node(fault, node)
        say(f"{fault} node{node}, during #{key}")
        struck, told = time.monotonic(), self.release.workspace(key) / ".ai/call"
        until(lambda: _read(told) not in ("", call), PATIENCE_SECONDS)
        record = {
            "fault": f"{fault} node{node}",
            "task": key,
            "seconds to its next attempt": round(time.monotonic() - struck),
        }
        self.faults.append(record | {"its first agent was still at work then": _is_at_work(call)})
        time.sleep(15)
        self.cluster.node(cure, node)
        say(self.faults[-1])
        self.cluster.kubectl("wait", "--for", "condition=Ready", f"node/node{node}", "--timeout", "3m")

    def _victim(self, node=None):
        """Return a task whose agent is at work on a node, and its call. With a `node`, that call is asked to stay."""
        for pod in self.release.pods("sandbox"):
            key = pod["metadata"]["annotations"]["subsched.owner"].removeprefix("app/")
            call = _read(self.release.workspace(key) / ".ai/call")
            if call and (node is None or pod["spec"].get("nodeName") == f"node{node}") and _is_at_work(call):
                if node is None:
                    return key, call
                (self.release.workspace(key) / ".ai/stay").write_text(call)
                if _is_at_work(call):
                    return key, call
        return None

    def _daemons_node(self):
        live = [pod for pod in self.release.pods("daemon") if "deletionTimestamp" not in pod["metadata"]]
        return int(live[0]["spec"]["nodeName"][-1])

    def _landed(self):
        with self.release.read() as ledger:
            return sum(task.complete for task in ledger.tasks("app").values())

    def _watch(self, over):
        while not over.wait(3):
            self.nodes |= {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in self.release.pods("sandbox")}
            self._note_commits()

    def _note_commits(self):
        """Remember what has been committed in the folders of the runs that hold their claims."""
        with self.release.read() as ledger:
            held = [task.key for task in ledger.claimed_tasks() if task.claim.expires_at > ledger.now]
        for key in held:
            lines = _read(self.release.workspace(key) / ".ai/committed")
            if (self.release.workspace(key).parent / "fence").exists():
                self.committed |= {(key, line) for line in re.findall(r"\w{8} \d+", lines)}

    def _leftovers(self):
        workspaces = [str(key) for key in self.keys if self.release.workspace(key).exists()]
        return [*self.release.leftovers(), *workspaces, *(["an agent's process"] if _is_at_work("") else [])]

    def _report(self, seconds):
        files = {str(key): (self.forge.read("main", f"work-{key}.txt") or "").splitlines() for key in self.keys}
        history, events = "\n".join(self.forge.messages("main")) + "\n", self.release.events()
        calls = {key: [call for call, _ in groupby(line.split()[0] for line in lines)] for key, lines in files.items()}
        return {
            "seconds from helm install": seconds,
            "landed": self._landed(),
            "faults": self.faults,
            "Claude Code's pods, by node": dict(Counter(filter(None, self.nodes.values()))),
            "finished calls, by agent": dict(
                Counter(each.data["agent"] for each in events if each.kind == "agent_call")
            ),
            "commits that were seen being made": len(self.committed),
            "delays": [f"#{each.key} {each.message}" for each in events if each.kind in ("delayed", "interrupted")],
            "violations": {
                "not delivered": [key for key in self.keys if not self.release.task(key).complete],
                "lost commits": sorted(
                    (key, line)
                    for key, line in self.committed
                    if line not in files[key] or f"add {line}\n" not in history
                ),
                # A call's lines stand together, unless it wrote again after the next call had begun.
                "second writers": [
                    key for key, each in calls.items() if len(each) > len(set(each)) or "second" in each
                ],
                "second pull requests": chaos_checks.duplicate_pull_requests(self),
                "left behind": self._leftovers(),
            },
        }


def _read(path):
    with suppress(OSError):
        return path.read_text().strip()
    return ""


def _is_at_work(call):
    """Say whether a call has a process on any node. Between two of its sleeps it has none of that name."""
    for _ in range(10):
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if f"sleep 2; :\0call-{call}".encode() in path.read_bytes():
                    return True
        time.sleep(0.1)
    return False


def night(cluster, site):
    report = Night(cluster, site).run()
    return report, not any(report["violations"].values())
