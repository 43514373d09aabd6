"""Measures subsched on the two-node test cluster, from `helm install`. As root, after `.ci/cluster up`.

Usage: python -m benchmarks.cluster night|throughput|start [--tasks N] [--sleep SECONDS]
"""

import argparse
import os
import statistics
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from benchmarks.chaos import own_engine
from benchmarks.cluster_night import night
from benchmarks.scratch import conclude, scratch_home
from tests.rig.cluster.control import Control
from tests.rig.cluster.pod_box import PodBox
from tests.rig.cluster.release import Release
from tests.rig.gitea import GiteaRepository, GiteaServer
from tests.rig.site import Site, until

TRIALS = 10
SANDBOXES_A_NODE = 2


@contextmanager
def administered(folder):
    with ExitStack() as stack:
        yield Control(Path(os.environ["SUBSCHED_TEST_CLUSTER"]), own_engine(stack, folder), stack)


def checkout_on_gitea(cluster, folder):
    server = cluster.stack.enter_context(GiteaServer(cluster.engine.address))
    site = Site(folder, cluster.stack.enter_context(GiteaRepository(server, folder / "gitea")))
    site.configure(isolation=None)
    return site


def start(cluster, _):
    """Time a sandbox until its command's first output, and until its confirmed end."""
    box, report = PodBox(cluster, cluster.stack.enter_context(pytest.MonkeyPatch.context())), {}
    for kind, hosts in {"no network": None, "with a proxy": ("example.test",)}.items():
        begun, ended = [], []
        for _ in range(TRIALS + 2):  # the first two may pull the images
            started, heard = time.monotonic(), []
            assert box.run(
                "echo up", hosts=hosts, listen={"stdout": lambda _, at=heard: at.append(time.monotonic())}
            ).exit.ok
            begun.append(heard[0] - started)
            ended.append(time.monotonic() - started)
        report[kind] = {
            name: {"median": round(statistics.median(seconds[2:]), 2), "worst": round(max(seconds[2:]), 2)}
            for name, seconds in {"seconds to the first output": begun, "seconds to the confirmed end": ended}.items()
        }
    return report, True


def throughput(cluster, folder, tasks, sleep):
    """Deliver independent issues with agents that sleep, on one node and then on two. Only the cordon differs."""
    site = checkout_on_gitea(cluster, folder)
    site.contained_agent(f'sleep {sleep}; echo done > "file-$SUBSCHED_TASK"')
    # Each node has room for only so many sandboxes. All tasks start at once, so that only this room limits them.
    memory = min(int(node["status"]["allocatable"]["memory"].removesuffix("Ki")) for node in cluster.find("", "nodes"))
    site.configure(execution={"concurrency": tasks})
    release, seconds = Release(cluster, site, memory=f"{int(memory / (SANDBOXES_A_NODE + 0.9))}k"), {}
    cluster.kubectl("cordon", "node2")
    cluster.stack.callback(cluster.kubectl, "uncordon", "node2")
    release.install()
    release.subsched("allow", "--allow-native")
    for nodes in (1, 2):
        release.subsched("pause")
        keys = [site.forge.add_issue("Sleep") for _ in range(tasks)]
        until(lambda keys=keys: all(map(release.task, keys)), 300)
        release.subsched("resume")
        started = time.monotonic()
        while not all(release.task(key).pr for key in keys):
            time.sleep(2)
        seconds[nodes] = round(time.monotonic() - started)
        cluster.kubectl("uncordon", "node2")
    ratio = round(seconds[1] / seconds[2], 2)
    report = {"tasks": tasks, "seconds, by nodes": seconds, "delays": len(release.events("delayed")), "ratio": ratio}
    return report, ratio >= 1.8


def main():
    measurements = {
        "night": lambda cluster, folder: night(cluster, checkout_on_gitea(cluster, folder)),
        "throughput": lambda cluster, folder: throughput(cluster, folder, options.tasks, options.sleep),
        "start": start,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measurement", choices=measurements)
    parser.add_argument("--tasks", type=int, default=4, help="the issues of `throughput`")
    parser.add_argument("--sleep", type=int, default=150, help="the seconds that each of their agents sleeps")
    options = parser.parse_args()
    measure = measurements[options.measurement]
    with scratch_home("cluster") as folder:
        with administered(folder) as cluster:
            report, met = measure(cluster, folder)
        conclude(report, met=met)


if __name__ == "__main__":
    main()
