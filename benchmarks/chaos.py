"""Works through a backlog with the real daemon, under seeded random kills and errors of the forge. Linux only.

Usage: python -m benchmarks.chaos [--seed N] [--kills N] [--backend host|container] [--forge github|gitea]

The container backend needs root and the test engine (`.ci/engine up`), which it kills too.
The forge is the double of GitHub, or a real Gitea, which it also kills.
"""

import argparse
import fcntl
import os
import random
import shlex
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Lock, Thread

import docker

from benchmarks import chaos_checks
from benchmarks.chaos_victims import processes, restart_engine
from benchmarks.scratch import conclude, scratch_home
from tests.rig.engine import Engine, inside
from tests.rig.gitea import GiteaRepository, GiteaServer
from tests.rig.github import GitHubDouble
from tests.rig.site import Site

# A "busy worker" has claimed its task, and a "delivering" one waits for the forge's reply to a write that took effect.
DECK = ["cli", "supervisor", "daemon", "code server", "worker", "busy worker", "agent", "delivering worker", "gate"]
DECK += ["cli", "cli", "daemon", "code server", "busy worker", "busy worker", "agent", "gate"]
WRITES = ("POST /repos/acme/app/pulls", "git-receive-pack")
REQUESTS = (*WRITES, "git-upload-pack", "GET /repos/acme/app/issues", "GET /repos/acme/app/pulls", "")
SERVER_KILLS = ["server", "writing server"]  # the second dies while it handles one of WRITES
MAX_WAITING = 8
MERCY = 5
"""A task goes to a person at its tenth kill in a row, by design, so after this many the passes are left alone."""
CALM_SECONDS = 420
"""After the last kill; longer than an outage's longest back-off."""


class Chaos:
    calm_seconds = CALM_SECONDS

    def __init__(self, site, seed, kills, *, engine=None, gap=3.0, backlog=8):
        self.site, self.forge, self.engine = site, site.forge, engine
        self.gap, self.backlog = gap, backlog
        self.schedule, self.choice, self.graph = (random.Random(f"{seed} {use}") for use in ("when", "who", "what"))
        self.server = getattr(self.forge, "server", None)
        self.server_up = Lock()  # held while it is down, and while the person is using it
        deck = DECK + ["engine"] * 2 * bool(engine) + SERVER_KILLS * bool(self.server)
        self.ahead = [kind for _ in range(kills) for kind in self.schedule.sample(deck, len(deck))][:kills]
        self.waiting, self.killed, self.stages = [], Counter(), Counter()
        self.alive, self.claimed, self.dependencies = [], [], 0
        self.issues, self.cli, self.ambushes = [], None, {}
        self.started = self.struck_at = time.monotonic()
        if engine:
            site.configure(isolation={"backend": "container", "image": engine.image, "proxy_image": engine.proxy_image})
        mark = f"{site.folder}/"
        site.configure(
            agents={"scripted": {"command": ["sh", "-c", chaos_checks.AGENT, "chaos-agent", mark, "0.5"]}},
            verification={"commands": [shlex.join(["sh", "-c", "sleep 1; ls work-*.txt", "chaos-gate", mark])]},
            execution={"concurrency": 4, "max_tasks_per_run": 1000},
        )

        self.project = site.project

    def run(self):
        try:
            self._storm()
            stormed = time.monotonic()
            self._calm()
            with self.server_up:
                return self._report(stormed)
        finally:
            for process in processes(self.site.folder):
                process.kill()

    def _storm(self):
        due = time.monotonic()
        with ThreadPoolExecutor(1) as self.mechanic:
            self.repair = self.mechanic.submit(lambda: None)
            while self.ahead or self.waiting:
                self._keep_going(filing=True)
                if self.ahead and len(self.waiting) < MAX_WAITING and time.monotonic() > due:
                    self.waiting.append(self.ahead.pop(0))
                    self._plan_an_error()
                    due = time.monotonic() + self.schedule.expovariate(1 / self.gap)
                self.alive = processes(self.site.folder)
                with self.project.store.read() as ledger:
                    self.claimed = ledger.claimed_tasks()
                if struck := next(filter(self._strike, self.waiting), None):
                    self.waiting.remove(struck)
                    self.killed[struck] += 1
                    self.struck_at = time.monotonic()
                    self._say(f"kill {self.killed.total()}: {struck}")
                elif time.monotonic() - self.struck_at > CALM_SECONDS:
                    break  # nothing runs that could be killed, and the checks will say why
                time.sleep(0.3)
            self.repair.result()

    def _calm(self):
        self.forge.heal()
        deadline = time.monotonic() + self.calm_seconds
        while time.monotonic() < deadline:
            tasks = self.project.situation().tasks
            if any(task.needs_human for task in tasks.values()) and not any(task.claim for task in tasks.values()):
                break
            if len(tasks) == len(self.issues) and all(task.complete for task in tasks.values()):
                break
            self._keep_going()
            time.sleep(0.5)
        # A killed command's grant keeps the daemon up until it lapses.
        deadline = time.monotonic() + 90
        while chaos_checks.leftovers(self.site, self.engine) and time.monotonic() < deadline:
            time.sleep(0.5)

    def _file_issues(self):
        """Another backlog whenever the last is merged, so that the kills never run out of victims."""
        if sum(pull.merged for pull in list(self.forge.pulls.values())) < len(self.issues):
            return
        batch = []
        for _ in range(self.backlog):
            blockers = self.graph.sample(batch, min(len(batch), self.graph.choice([0, 0, 1, 2])))
            batch.append(self.forge.add_issue(f"Task {len(self.issues) + len(batch) + 1}", blocked_by=blockers))
            self.dependencies += len(blockers)
        self.issues += batch

    def _keep_going(self, *, filing=False):
        """All that a person does: file issues, merge, and give the same command again."""
        if self.server_up.acquire(blocking=False):
            if filing:
                self._file_issues()
            for number, pull in list(self.forge.pulls.items()):
                if pull.state == "open":
                    self.forge.try_merge(number)
            self.server_up.release()
        if self.cli is None or self.cli.poll() is not None:
            self.cli = self.site.start("run", "--allow-native", "--watch", "--watch-poll-seconds", 2)

    def _plan_an_error(self):
        status, match = self.schedule.choice([500, 502, 503, 429]), self.schedule.choice(REQUESTS)
        if self.schedule.random() < 0.2:
            headers = {"retry-after": 1} if status == 429 else None
            self.forge.fail(status, match=match, headers=headers, after_effect=match in WRITES and status != 429)

    def _strike(self, kind):
        worst = max((task.counters.interruptions for task in self.claimed), default=0)
        if worst >= MERCY + 2 * (kind in ("daemon", "supervisor", "code server")) and kind != "cli":
            return False
        if kind not in ("agent", "gate") and self.choice.random() < 0.8:  # or each would die as soon as it appears
            return False
        if kind == "engine":
            if ready := self.repair.done() and any(each.kind == "worker" for each in self.alive):
                self.repair.result()
                state = Path(os.environ["SUBSCHED_TEST_ENGINE"])
                self.repair = self.mechanic.submit(restart_engine, state, self.choice.uniform(1, 4))
            return ready
        if kind == "server":
            return self._kill_server()
        if kind in ("delivering worker", "writing server"):
            return self._lie_in_wait(kind)
        return any(kind.endswith(each.kind) for each in self.alive) and self._kill(kind)

    def _lie_in_wait(self, kind):
        """Plan a kill for the next write, and return whether an earlier plan has struck."""
        if kind not in self.ambushes:
            self.ambushes[kind], write = (outcome := []), self.choice.choice(WRITES)
            if kind == "writing server":
                self.forge.during(write, self.choice.uniform(0, 0.6), lambda: outcome.append(self._kill_server()))
            else:
                self.forge.on(write, lambda: outcome.append(self._kill(kind)))
        return bool(self.ambushes[kind]) and self.ambushes.pop(kind)[0]

    def _kill_server(self):
        def restart():
            time.sleep(self.choice.uniform(1, 4))
            self.server.start()
            self.server_up.release()

        if killed := self.server_up.acquire(timeout=0.5):
            self.server.kill()
            Thread(target=restart).start()
        return killed

    def _kill(self, kind):
        victims = [each for each in processes(self.site.folder) if kind.endswith(each.kind)]
        stages = {}
        if victims and kind.endswith("worker"):
            with self.project.store.read() as ledger:
                runs = {task.claim.run_id: task.stage for task in ledger.claimed_tasks() if task.claim.run_id}
            stages = {each: stage for each in victims for run, stage in runs.items() if run in each.command}
            wanted = {"worker": victims, "busy worker": list(stages)}
            victims = wanted.get(kind, [each for each in stages if stages[each] == "pull_request"])
        if not (victims and (victim := self.choice.choice(victims)).kill()):
            return False
        if victim.kind == "worker":
            self.stages[stages.get(victim, "no stage")] += 1
        return True

    def _report(self, stormed):
        return {
            "kills": self.killed.total(),
            "victims": dict(self.killed),
            "stages of the killed workers": dict(self.stages),
            "errors of the forge": sum(each.status == 429 or each.status >= 500 for each in self.forge.requests),
            "tasks": len(self.issues),
            "dependencies": self.dependencies,
            "pull requests": len(self.forge.pulls),
            "commits": len(chaos_checks.commits(self.site)),
            "seconds of kills": round(stormed - self.started),
            "seconds after": round(time.monotonic() - stormed),
            "violations": chaos_checks.violations(self.site, self.engine),
        }

    def _say(self, text):
        print(f"{time.monotonic() - self.started:6.1f} s  {text}", file=sys.stderr, flush=True)


def own_engine(stack, folder):
    state = Path(os.environ["SUBSCHED_TEST_ENGINE"])
    fcntl.flock(stack.enter_context((state / "lock").open()), fcntl.LOCK_EX)
    stack.enter_context(inside(state / "netns"))
    os.environ["DOCKER_HOST"] = f"unix://{state}/docker.sock"
    engine = Engine(state, stack.enter_context(closing(docker.from_env())), folder, stack)
    engine.clear()
    stack.callback(engine.clear)
    return engine


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--backend", choices=["host", "container"], default="host")
    parser.add_argument("--forge", choices=["github", "gitea"], default="github")
    parser.add_argument("--gap", type=float, default=3.0, help="the mean seconds between two kills")
    options = parser.parse_args()
    if options.backend == "container" and "SUBSCHED_TEST_ENGINE" not in os.environ:
        parser.error("no test engine: as root, run `.ci/engine up` and source the file that it names")
    with scratch_home("chaos") as folder, ExitStack() as stack:
        engine = own_engine(stack, folder) if options.backend == "container" else None
        host = engine.address if engine else "127.0.0.1"
        if options.forge == "gitea":
            forge = stack.enter_context(GiteaRepository(stack.enter_context(GiteaServer(host)), folder / "gitea"))
        else:
            forge = stack.enter_context(GitHubDouble(folder / "github", host=host))
        os.environ[forge.token_variable] = forge.token
        report = Chaos(Site(folder, forge), options.seed, options.kills, engine=engine, gap=options.gap).run()
        conclude(
            vars(options) | report, met=report["kills"] >= options.kills and not any(report["violations"].values())
        )


if __name__ == "__main__":
    main()
