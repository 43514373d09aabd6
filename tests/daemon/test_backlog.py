"""The `backlog` code location: what it draws, what a launch does, and both in a browser."""

import re
import signal

from dagster import AssetKey, DagsterInstance, Definitions, materialize
from playwright.sync_api import expect

from subsched_dagster import definitions
from subsched_dagster.defs.backlog_news import backlog_news
from subsched_dagster.operations.backlog import put_first
from subsched_dagster.runtime.drawing import Drawing
from subsched_dagster.runtime.environment import SUPERVISED_VARIABLE
from tests.rig.scripts import ask
from tests.rig.site import CONSENT, Site, free_port, until


def nodes():
    loaded = definitions.backlog()
    Definitions.validate_loadable(loaded)
    return {spec.metadata["task"].value: spec for spec in loaded.resolve_all_asset_specs()}


def edges():
    names = {spec.key: name for name, spec in nodes().items()}
    return {(names[dep.asset_key], name) for name, spec in nodes().items() for dep in spec.deps}


def arrows_on(page):
    """By the tasks whose boxes each drawn arrow starts and ends at."""
    found = page.evaluate(r"""() => {
        const boxes = [...document.querySelectorAll("foreignObject")].filter(box => box.style.overflow);
        const at = point => boxes.find(box => {
            const [x, y, width, height] = ["x", "y", "width", "height"].map(name => box[name].baseVal.value);
            return x - 20 <= point.x && point.x <= x + width + 20 && y <= point.y && point.y <= y + height;
        })?.textContent.split("_")[0];
        return [...document.querySelectorAll("path[marker-end]")].map(
            path => [0, path.getTotalLength()].map(length => at(path.getPointAtLength(length))));
    }""")
    return set(map(tuple, found))


def requested(site):
    return {key for key, task in site.project.situation().tasks.items() if task.requested}


def test_any_id_and_title_make_a_node_of_their_own(site):
    titles = {"a-b": "c", "a.b": "c", "a_b": "c", "a": "b c", "class": "日本語", "x": "Café ![x](http://x/y.png) `"}
    site.allow_tasks(*({"id": key, "description": title} for key, title in titles.items()), "plain")
    drawn = nodes()
    assert drawn.keys() == {*titles, "plain"}
    assert {len(spec.key.path) for spec in drawn.values()} == {3}
    assert drawn["x"].key.path == ["app", "task_x", "x_cafe_x_http_x_y"]
    assert [drawn[key].key.path[2] for key in ("a-b", "a.b", "class")] == ["a-b_c", "a.b_c", "class_ribenyu"]
    assert drawn["x"].description == "`` Café ![x](http://x/y.png) ` ``"


def test_cycles_are_drawn_apart_and_without_their_closing_edges(hub):
    for title in ("First", "Second", "Ping", "Pong", "Behind", "Itself"):
        hub.github.add_issue(title)
    hub.github.add_issue("Not queued", labels=())
    hub.configure(dependencies={"extra": {"2": ["1", "7"], "3": ["4"], "4": ["3"], "5": ["4"], "6": ["6"]}})
    hub.allow()
    groups = {name: spec.group_name for name, spec in nodes().items()}
    held = dict.fromkeys(["#3", "#4", "#5", "#6"], "app__held_by_a_cycle")
    assert groups == {"#1": "app__wave_0", "#2": "app__wave_1", **held}
    assert edges() == {("#1", "#2"), ("#3", "#4"), ("#4", "#5")}
    assert "held by the dependency cycle" in put_first(hub.project, ["3"])[0]


def test_it_loads_for_no_project_and_beside_bad_settings(site, tmp_path):
    assert nodes() == {}
    other = Site(tmp_path, name="9 odd-name")
    site.allow_tasks("a")
    other.allow_tasks("b")
    drawing = Drawing(site.home, site.project.store)
    before = drawing()
    assert nodes().keys() == {"a", "b"}
    (site.root / "subsched.yaml").write_text("nonsense: [")
    assert nodes().keys() == {"a", "b"}
    assert drawing() == before


def test_only_a_change_of_what_it_shows_redraws_it(site):
    site.allow_tasks("a", {"id": "b", "depends_on": ["a"]})
    drawing = Drawing(site.home, site.project.store)
    before = drawing()
    assert drawing() is before
    site.allow_tasks("a", {"id": "b", "depends_on": ["a"]})
    assert drawing() == before
    site.step()
    assert drawing() != before
    before = drawing()
    site.allow_tasks("a", {"id": "b", "depends_on": ["a"], "description": "Renamed"})
    assert drawing() != before


def test_a_delivered_node_is_green_under_any_title(site):
    site.allow_tasks({"id": "a", "description": "Before"})
    site.drain()
    project = site.project
    (green, _), cursor = backlog_news(project, None)
    assert nodes()["a"].key == green.asset_key == AssetKey(["app", "task_a", "a_before"])
    assert backlog_news(project, cursor)[0] == []
    with project.store.write() as ledger:
        ledger.put_specs(project.name, {"a": ledger.task("app", "a").spec.but(title="After")})
    assert backlog_news(project, cursor)[0][0].asset_key == nodes()["a"].key != green.asset_key
    assert put_first(project, ["a"]) == ["a is already delivered"]


def test_a_stuck_or_blocked_node_says_why_fails_its_check_and_fails_a_launch(site, monkeypatch):
    monkeypatch.setenv(SUPERVISED_VARIABLE, "1")
    site.agent(ask())
    site.allow_tasks("a", {"id": "b", "depends_on": ["a"]})
    site.drain()
    assert nodes()["b"].description == "Blocked: `b`\n\n`blocked by a, which needs a human`"
    checks, cursor = backlog_news(site.project, None)
    assert [(check.passed, check.metadata["state"].value) for check in checks] == [
        (False, "Needs you"),
        (False, "Blocked"),
    ]
    loaded = definitions.backlog()
    result = materialize(loaded.assets, selection=[nodes()["b"].key], resources=loaded.resources, raise_on_error=False)
    assert "b cannot start: blocked by a" in result.failure_data_for_node("app__request").user_failure_data.description
    site.cli("resolve", "a", "--note", "Red")
    assert [check.passed for check in backlog_news(site.project, cursor)[0]] == [True, True]


def test_a_launch_queues_the_task_and_its_ancestors_and_delivers_nothing(site):
    site.allow_tasks("other", "a", {"id": "b", "depends_on": ["a"]}, {"id": "c", "depends_on": ["b"]})
    site.cli("cancel", "a")
    loaded = definitions.backlog()
    result = materialize(loaded.assets, selection=[nodes()["c"].key], resources=loaded.resources)
    assert result.success
    assert result.get_asset_materialization_events() == []
    assert requested(site) == {event.key for event in site.events("requested")} == {"a", "b", "c"}
    assert put_first(site.project, ["b"]) == ["a is queued", "b is queued, and cannot start yet: waits for a"]
    assert [dispatch.key for dispatch in site.step()] == ["a"]


def test_a_request_fetches_open_ancestors_but_no_excluded_one_and_grants_nothing(hub):
    hub.configure(github={"exclude_labels": ["secret"]})
    hub.github.add_issue("Root", labels=())
    hub.github.add_issue("Middle", labels=(), blocked_by=[1])
    hub.github.add_issue("Excluded", labels=["secret"])
    hub.github.add_issue("Wanted", blocked_by=[2, 3])
    hub.allow()
    said = "\n".join(put_first(hub.project, ["4"]))
    assert requested(hub) == hub.tasks().keys() == {"1", "2", "4"}
    assert "#3 is left out: it has the label secret" in said
    assert "#1 is queued, and cannot start yet: no grant selects it" in said
    assert hub.step() == []


def test_the_lineage_view_draws_the_backlog_and_launches_from_it(site, page):
    tasks = [
        {"id": "schema", "description": "Add the orders table"},
        {"id": "auth", "description": "Check API tokens"},
        {"id": "api", "description": "Serve orders", "depends_on": ["schema", "auth"]},
        {"id": "csv", "description": "Export orders", "depends_on": ["schema"]},
        {"id": "page", "description": "Show order history", "depends_on": ["api"]},
    ]
    late = {"id": "docs", "description": "Write the guide", "depends_on": ["api", "csv"]}
    site.configure(execution={"concurrency": 2})
    site.cli("pause")
    site.allow_tasks(*tasks)
    for task in tasks:
        site.cli("cancel", task["id"])
    port = free_port()
    up = site.start("up", *CONSENT, "--manifest", site.manifest(*tasks), "--port", port)
    until(lambda: str(port) in up.output())

    def node(key):
        return page.locator("foreignObject").filter(has_text=re.compile(f"^{key}_"))

    def look():
        page.goto(f"http://127.0.0.1:{port}/board/lineage")

    page.set_viewport_size({"width": 1400, "height": 700})
    look()
    page.get_by_text("Hide navigation").click()
    arrows = {("schema", "api"), ("auth", "api"), ("schema", "csv"), ("api", "page")}
    until(lambda: arrows_on(page) == arrows)
    assert sorted(page.locator("foreignObject.group").all_text_contents()) == [f"app__wave_{n}" for n in range(3)]

    pipeline_socket = (site.home.daemon / "pipeline.sock").stat()
    site.allow_tasks(*tasks, late)
    until(lambda: arrows_on(page) == arrows | {("api", "docs"), ("csv", "docs")})
    assert (site.home.daemon / "pipeline.sock").stat().st_mtime_ns == pipeline_socket.st_mtime_ns

    node("api").get_by_text("api_serve_orders").click()
    page.get_by_role("button", name="Materialize selected").click()
    page.get_by_role("button", name="Confirm").click()  # Dagster warns that the ancestors are not green
    until(lambda: requested(site) == {"schema", "auth", "api"})
    with DagsterInstance.from_config(str(site.home.dagster)) as instance:
        [run] = until(lambda: [run for run in instance.get_runs() if run.is_finished])
        assert run.is_success
        said = [entry.user_message for entry in instance.all_logs(run.run_id)]
        assert any(line.startswith("auth is queued, and cannot start yet: the project is paused") for line in said)
        assert instance.get_latest_materialization_event(nodes()["api"].key) is None
    look()
    expect(node("api")).to_contain_text("Never materialized", timeout=60_000)

    site.cli("resume")
    until(lambda: site.status("api") == "COMPLETE", timeout=240)
    for key in ("schema", "auth", "api"):
        expect(node(key)).to_contain_text("Materialized", timeout=90_000)
    expect(node("page")).to_contain_text("Never materialized")
    page.screenshot(path=site.scratch / "backlog.png")

    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 130
    assert "backlog" not in (site.home.daemon / "daemon.log").read_text().replace(str(site.folder), "")
