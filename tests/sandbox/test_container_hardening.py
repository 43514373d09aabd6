import os

import pytest

from tests.rig.containers import Box, containers, plain

LIMIT = "cat /sys/fs/cgroup/{} 2>/dev/null || cat /sys/fs/cgroup/{}"  # cgroup v2, or else v1


@pytest.fixture
def box(engine, tmp_path):
    return Box(engine, tmp_path, cpus=0.5, memory="128m", pids_limit=40, tmpfs_size="8m")


PROBES = [
    ("awk '$2 == \"/\" { print substr($4, 1, 2) }' /proc/mounts", "ro"),
    ("awk '/CapBnd/ { print $2 }' /proc/self/status", "0000000000000000"),
    ("awk '/NoNewPrivs/ { print $2 }' /proc/self/status", "1"),
    ("cat /proc/1/comm", "docker-init"),
    ("ls /sys/class/net | grep -c eth", "0"),
    ("df --output=fstype,size /tmp ~ | tail -n 2 | xargs", "tmpfs 8192 tmpfs 8192"),
    (LIMIT.format("pids.max", "pids/pids.max"), "40"),
    (LIMIT.format("memory.max", "memory/memory.limit_in_bytes"), str(128 * 2**20)),
    (f"({LIMIT.format('cpu.max', 'cpu/cpu.cfs_quota_us')}) | cut -d' ' -f1", "50000"),
]


def test_what_a_command_sees_differs_from_an_ordinary_container(box, engine):
    script = "".join(f'echo "saw $( {probe} )"\n' for probe, _ in PROBES)
    hardened, ordinary = box.run(script).text.splitlines(), plain(engine, script).splitlines()
    for (probe, seen), inside, outside in zip(PROBES, hardened, ordinary, strict=True):
        assert inside == f"saw {seen}", probe
        assert outside.strip() not in (inside, "saw"), probe


@pytest.mark.parametrize("read_only", [True, False])
def test_a_read_only_workspace_cannot_be_written(box, read_only):
    box.run("touch file", read_only=read_only)
    assert (box.workspace / "file").exists() is not read_only


def test_more_cores_than_the_engine_has_is_no_error(engine, tmp_path):
    assert Box(engine, tmp_path, cpus=4096).run("true").exit.ok


def test_an_operator_who_is_not_root_keeps_their_uid(box, monkeypatch):
    os.chown(box.workspace, 4321, 4322)
    monkeypatch.setattr(os, "geteuid", lambda: 4321)
    monkeypatch.setattr(os, "getegid", lambda: 4322)
    assert box.run("git init -q && touch ~/file && stat -c %u:%g .git").text == "4321:4322"


def test_the_proxy_is_as_hardened_as_the_sandbox(box, engine):
    with box.running(hosts=("allowed.test",)):
        sandbox, proxy = (container.attrs for container in containers(engine))
    for found in (sandbox, proxy):
        host = found["HostConfig"]
        assert host["ReadonlyRootfs"] is True
        assert host["CapDrop"] == ["ALL"]
        assert host["SecurityOpt"] == ["no-new-privileges"]
        assert host["LogConfig"]["Type"] == "none"
        assert host["MemorySwap"] == host["Memory"] > 0
    assert proxy["Config"]["User"] == "65532:65532"
    assert [mount["Source"] for mount in sandbox["Mounts"] + proxy["Mounts"]] == [str(box.workspace)]
