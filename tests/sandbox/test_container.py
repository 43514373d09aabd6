import pytest

from subsched_dagster.sandbox.base import Ending, Exit
from subsched_dagster.sandbox.wrapper import Output
from tests.rig.containers import Box

HOSTS = ("allowed.test",)


@pytest.fixture
def box(engine, tmp_path):
    return Box(engine, tmp_path)


@pytest.mark.parametrize("size", [1, 2, 7, 100])
def test_the_end_mark_is_found_however_the_stream_is_cut(size):
    output, stream = Output("mark"), b"a\0ma\0\0mark042late"
    assert b"".join(output.feed(stream[at : at + size]) for at in range(0, len(stream), size)) == b"a\0ma\0"
    assert output.code == 42


def test_a_stop_removes_the_sandbox_its_proxy_and_its_network(box, engine):
    with box.running(hosts=HOSTS) as future:
        assert len(engine.leftovers()) == 3
    assert future.result().exit == Exit(Ending.STOPPED)
    assert engine.leftovers() == []


def test_reap_removes_only_this_homes_leftovers_of_this_owner(box, engine):
    with box.running(hosts=HOSTS):
        box.reap("project/2")
        Box(engine, box.workspace, scope="another home").reap("project/1")
        assert len(engine.leftovers()) == 3
        Box(engine, box.workspace).reap("project/1")
        assert engine.leftovers() == []


def test_the_images_entrypoint_is_not_run(engine, tmp_path):
    image = engine.derive(changes='ENTRYPOINT ["echo", "entrypoint"]')
    assert Box(engine, tmp_path, image=image).run("echo command").text == "command"
