"""Lands thirty dependent issues on a real Gitea with one `run --allow-merge`, under seeded kills. Linux only.

Usage: python -m benchmarks.landing [--seed N] [--kills N] [--gap SECONDS]
"""

import argparse
import os
import shlex
import subprocess
import time
from collections import Counter
from functools import cache
from itertools import pairwise

from benchmarks import chaos_checks
from benchmarks.chaos import DECK, SERVER_KILLS, Chaos
from benchmarks.chaos_victims import processes
from benchmarks.scratch import conclude, scratch_home
from subsched_dagster.stages.train.claiming import FREE_BREAKS
from tests.rig.gitea import GiteaRepository, GiteaServer
from tests.rig.site import Site, git

LEVELS = [4, 4, 4, 4, 4, 4, 3, 3]
MEANING, TEXT = {2: 1, 11: 10, 23: 22}, {7: 6, 19: 18}
"""Each task of a pair that clashes, with its partner in the same level."""
PAIRS = {**MEANING, **TEXT}
PAIR_SECONDS = 60
"""For so long the reviewer holds one of a pair back, so that each passes its own gate without the other."""

# It writes its own file, and then mends whatever it can see: conflict markers, and a use of what has been renamed.
AGENT = """
key=$SUBSCHED_TASK; sleep 2
if [ ! -e "file-$key.txt" ]; then
    echo "work of $key" > "file-$key.txt"
    case $key in %s esac
fi
for file in shared-*.txt; do [ ! -e "$file" ] || sed -i '/^[<=>]\\{7\\}/d' "$file"; done
for other in $(sed -n 's/^uses the old name of //p' file-*.txt); do
    [ ! -e "file-$other.txt" ] || sed -i "s/^uses the old name of $other$/uses the new name of $other/" file-*.txt
done
"""
TESTS = """
for other in $(cat file-*.txt 2>/dev/null | sed -n 's/^uses the old name of //p'); do
    if [ -e "file-$other.txt" ]; then echo "test_old_name_$other fails"; exit 1; fi
done
"""
GATE = f'echo "start $(git branch --show-current)" >> "$1/gates"; sleep 1; {TESTS} git rev-parse HEAD >> "$1/gates"'


class Night(Chaos):
    calm_seconds = 1500

    def __init__(self, site, seed, kills, gap):
        super().__init__(site, seed, 0, gap=gap)
        deck = [*DECK, *SERVER_KILLS, *["merging worker"] * 2, "train"]
        deck.remove("delivering worker")
        self.ahead = [kind for _ in range(kills) for kind in self.schedule.sample(deck, len(deck))][:kills]
        self.approved, self.changes, self.first_seen, self.ended, self.runs = {}, {}, {}, None, 0
        cases = [f'{key}) echo "uses the old name of {other}" >> file-{key}.txt;;' for key, other in MEANING.items()]
        cases += [f'{key}|{other}) echo "from $key" > shared-{key}.txt;;' for key, other in TEXT.items()]
        mark = f"{site.folder}/"
        site.configure(
            agents={"scripted": {"command": ["sh", "-c", AGENT % " ".join(cases), "chaos-agent", mark]}},
            verification={"commands": [shlex.join(["sh", "-c", GATE, "chaos-gate", mark])]},
            forge={"completion": {"close_issue": True}},
            merge={"when": "approved", "method": "squash"},
            conflicts="agent",
        )
        self.project, self.needs, before = site.project, {}, []
        for size in LEVELS:
            level = range(len(self.issues) + 1, len(self.issues) + 1 + size)
            for key in level:
                blockers = self.graph.sample(before, min(len(before), 2))
                self.needs[key] = self.needs[PAIRS[key]] if key in PAIRS else blockers
                self.issues.append(self.forge.add_issue(f"Task {key}", blocked_by=self.needs[key]))
            before = list(level)
        self.started = time.monotonic()

    def _keep_going(self, *, filing=False):
        """All that anyone does: a reviewer approves each new change, and a killed command is given again."""
        if self.server_up.acquire(blocking=False):
            pulls = self.forge.pulls
            self._review(pulls)
            self.server_up.release()
            if sum(pull.merged for pull in pulls.values()) == len(self.issues):
                self.ended, self.ahead, self.waiting = self.ended or time.monotonic(), [], []
        if self.cli is None or self.cli.poll() not in (None, 0):
            self.cli = self.site.start("run", "--allow-native", "--allow-merge", "--watch", "--watch-poll-seconds", 2)
            self.runs += 1

    def _plan_an_error(self):
        """The forge fails only by being killed, or most of the time would go to waiting out its errors."""

    def _review(self, pulls):
        keys = {number: int(pull.head.rpartition("-")[2]) for number, pull in pulls.items()}
        partners = PAIRS | {other: key for key, other in PAIRS.items()}
        for number in (number for number, pull in pulls.items() if pull.state == "open"):
            waited = time.monotonic() - self.first_seen.setdefault(number, time.monotonic())
            if partners.get(keys[number]) not in (None, *keys.values()) and waited < PAIR_SECONDS:
                continue
            if (head := self._head(number)) and (change := self._change(head)) not in self.approved.get(number, ()):
                self.approved.setdefault(number, set()).add(change)
                self.forge.api("POST", f"/pulls/{number}/reviews", "reviewer", event="APPROVED", commit_id=head)

    def _head(self, number):
        reply = self.server.request("GET", f"/repos/{self.forge.repo}/git/refs/pull/{number}/head", "reviewer")
        return reply.json()[0]["object"]["sha"] if reply.is_success else None

    def _change(self, head):
        """Return the lines that a head adds to and removes from where it left the base."""
        if head not in self.changes:
            self.changes[head] = _lines(self.forge.bare, f"main...{head}")
        return self.changes[head]

    def _strike(self, kind):
        with self.project.store.read() as ledger:
            if ledger.project("app").merging.breaks >= FREE_BREAKS and kind != "cli":  # or it would only back off
                return False
        if kind == "train":
            return self._kill_train()
        if kind != "merging worker":
            return super()._strike(kind)
        if kind not in self.ambushes:  # as the forge answers a merge
            self.ambushes[kind] = outcome = []
            self.forge.on("/merge", lambda: outcome.append(self._kill_train(in_a_batch=True)))
        return bool(self.ambushes[kind]) and self.ambushes.pop(kind)[0]

    def _kill_train(self, *, in_a_batch=False):
        with self.project.store.read() as ledger:
            runs = [task.claim.run_id for task in ledger.claimed_tasks() if task.claim.integrating]
            aboard = [ledger.task("app", key) for key in ledger.project("app").merging.aboard]
        workers = [each for each in processes(self.site.folder) if each.kind == "worker" and each.command in runs]
        if not (workers and workers[0].kill()):
            return False
        more = in_a_batch and sum(not task.complete for task in aboard) > 1
        self.stages["merge, with more of its batch to come" if more else "merge"] += 1
        return True

    def _report(self, stormed):
        tasks, events = self.project.situation().tasks, self.site.events()
        gates = (self.site.folder / "gates").read_text().split("\n")
        starts = Counter(line for line in gates if line.startswith("start"))
        path = cache(lambda key: tasks[str(key)].worked_ms / 1000 + max(map(path, self.needs[key]), default=0))
        seconds, critical = (self.ended or time.monotonic()) - self.started, max(map(path, self.issues))
        return {
            "kills": self.killed.total(),
            "victims": dict(self.killed),
            "stages of the killed workers": dict(self.stages),
            "times that run was given": self.runs,
            "landed": sum(task.complete for task in tasks.values()),
            "clashes of meaning that a train found": [each.message[:70] for each in events if each.kind == "clashed"],
            "clashes of text": sorted({each.key for each in events if each.kind == "conflict"}),
            "gates of trains and trials": starts["start subsched/train"],
            "gates of trials that ended": sum(each.data["gates"] for each in events if each.data.get("trial")),
            "gates of tasks": starts.total() - starts["start subsched/train"],
            "gates for each merged pull request": round(starts.total() / len(self.issues), 2),
            "seconds": round(seconds),
            "seconds in the stages of the critical path": round(critical),
            "ratio": round(seconds / critical, 1),
            "violations": self._violations(set(gates)),
        }

    def _violations(self, gated):
        bare, pulls = self.forge.bare, self.forge.pulls
        commits = git(bare, "rev-list", "--first-parent", "--reverse", "main").split()
        merges = Counter(
            each.path for each in self.forge.requests if each.path.endswith("/merge") and each.status == 200
        )
        landed = {after: _lines(bare, before, after) for before, after in pairwise(commits)}
        merged = {number: pull for number, pull in pulls.items() if pull.merged}
        return {
            "stranded tasks": chaos_checks.stranded_tasks(self.site),
            "red commits of the base": [commit for commit in commits if not self._is_green(bare, commit)],
            "merged twice": [path for path, count in merges.items() if count > 1],
            "commits of the base that are no merge": sorted(
                landed.keys() - {each.merge_commit_sha for each in merged.values()}
            ),
            "merged unapproved": [
                number
                for number, pull in merged.items()
                if landed[pull.merge_commit_sha] not in self.approved.get(number, ())
            ],
            "merged at a head that was not gated": [number for number in merged if self._head(number) not in gated],
            "issues left open": [number for number, issue in self.forge.issues.items() if issue.state == "open"],
            "issues closed twice": [number for number in self.issues if self._closings(number) > 1],
            "duplicate pull requests": chaos_checks.duplicate_pull_requests(self.site),
            "leftover processes": chaos_checks.leftovers(self.site),
        }

    def _is_green(self, bare, commit):
        (folder := self.site.folder / "checked" / commit).mkdir(parents=True)
        git(bare, f"--work-tree={folder}", "checkout", commit, "--", ".")
        return subprocess.run(["sh", "-c", TESTS], cwd=folder, capture_output=True).returncode == 0

    def _closings(self, number):
        return sum(event["type"] == "close" for event in self.forge.api("GET", f"/issues/{number}/timeline"))


def _lines(repository, *commits):
    diff = git(repository, "diff", "--unified=0", *commits).split("\n")
    return tuple(line for line in diff if line.startswith(("+", "-")))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--gap", type=float, default=6.0, help="the mean seconds between two kills")
    options = parser.parse_args()
    with (
        scratch_home("landing") as folder,
        GiteaServer() as server,
        GiteaRepository(server, folder / "gitea") as gitea,
    ):
        os.environ[gitea.token_variable] = gitea.token
        report = Night(Site(folder, gitea), options.seed, options.kills, options.gap).run()
        conclude(
            vars(options) | report, met=report["kills"] >= options.kills and not any(report["violations"].values())
        )


if __name__ == "__main__":
    main()
