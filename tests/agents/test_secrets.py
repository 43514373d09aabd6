"""A `command` agent's own secrets and hosts."""

import pytest

from subsched_dagster.config.settings import load_settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.registry import TOKEN_VARIABLES
from subsched_dagster.runtime.environment import environment, secret_variables
from tests.rig.scripts import reply
from tests.rig.site import CONSENT, WRITE_A_FILE, until

SECRET, OTHER = "made-up-secret-1", "made-up secret $2 \\n"
PINNED = "sha256:" + "0" * 64
CONTAINER = f"backend: container, image: {PINNED}, proxy_image: {PINNED}"
FETCH = """python -c 'import urllib.request as r; r.urlopen("https://llm.example.com")'"""


@pytest.fixture
def keyed(site, monkeypatch):
    monkeypatch.setenv("TOOL_KEY", SECRET)
    site.configure(agents={"scripted": {"secrets": ["TOOL_KEY"]}})
    return site


def stored_anywhere(site, secret):
    files = (path for path in site.home.path.rglob("*") if path.is_file())
    return [path for path in files if secret.encode() in path.read_bytes()]


def save_secret(site, content, mode=0o600):
    (folder := site.folder / "auth-scripted").mkdir(mode=0o700, exist_ok=True)
    (folder / "TOOL_KEY").write_bytes(content)
    (folder / "TOOL_KEY").chmod(mode)
    isolation = {"backend": "container", "image": PINNED, "proxy_image": PINNED} | site.settings["isolation"]
    site.configure(isolation=isolation | {"backend": "container", "auth": {"scripted": str(folder)}})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("agents: {a: {command: [x], secrets: {KEY: hunter2}}}", "never in this file"),
        ("agents: {a: {command: [x], secrets: [KEY=hunter2]}}", "never in this file"),
        ("agents: {a: {command: [x], secrets: hunter2}}", "never in this file"),
        *((f"agents: {{a: {{command: [x], secrets: [{name}]}}}}", "no agent may have it") for name in TOKEN_VARIABLES),
        ("agents: {a: {command: [x], secrets: [SUBSCHED_DATABASE_URL]}}", "no agent may have it"),
        ("agents: {a: {command: [x], secrets: [HTTPS_PROXY]}}", "no agent may have it"),
        ("agents: {claude: {secrets: [ANTHROPIC_API_KEY]}}", "only for a command agent"),
        ("agents: {codex: {hosts: [example.com]}}", "only for a command agent"),
        ("agents: {a: {command: [x], hosts: ['https://example.com/v1']}}", "a host's name alone"),
        ("agents: {a: {command: [x], hosts: example.com}}\nisolation: {backend: host}", "would be ignored"),
        (f"agents: {{tool: {{command: [x]}}}}\nisolation: {{{CONTAINER}, auth: {{tol: /a}}}}", "did you mean tool?"),
    ],
)
def test_a_wrong_setting_is_refused_without_showing_a_secret(tmp_path, text, words):
    (path := tmp_path / "subsched.yaml").write_text(text)
    with pytest.raises(InvalidInput) as refusal:
        load_settings(path)
    assert words in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_secret_needs_the_billing_consent_even_if_it_is_added_under_a_grant(site, monkeypatch):
    monkeypatch.setenv("TOOL_KEY", SECRET)
    site.cli("allow", "--allow-native", "--manifest", site.manifest("a"))
    site.configure(agents={"scripted": {"secrets": ["TOOL_KEY"]}})
    site.drain()
    assert site.calls("a") == []
    assert "--subscription-billing-verified" in site.reason("a")
    refused = site.cli("allow", "--allow-native", "--manifest", site.manifest("a"), code=2)
    assert "billed for scripted, which subsched cannot know" in refused.err


def test_only_its_own_agent_gets_a_secret_and_its_output_is_blanked(keyed):
    keyed.agent(f'echo "$TOOL_KEY" > "$OUT/own"; echo "key $TOOL_KEY" >&2; {reply(result="capacity")}')
    keyed.agent(f'echo "${{TOOL_KEY-none}}" > other.txt; {WRITE_A_FILE}', "other", priority=1)
    keyed.configure(verification={"commands": ["sh -c 'test -z \"$TOOL_KEY\"'"]})
    keyed.allow_tasks("a")
    assert keyed.drain() == {"a": "COMPLETE"}
    assert (keyed.scratch / "own").read_text() == f"{SECRET}\n"
    assert keyed.delivered("other.txt") == "none"
    assert stored_anywhere(keyed, "key [credential]")
    assert stored_anywhere(keyed, SECRET) == []


@pytest.mark.parametrize("leak", ['echo "$TOOL_KEY" > leak.txt', 'echo x > "$TOOL_KEY.txt"'])
def test_work_that_holds_a_secret_is_not_delivered(keyed, leak):
    keyed.agent(leak)
    keyed.allow_tasks("a")
    assert keyed.drain() == {"a": "NEEDS_HUMAN"}
    assert "one of your credentials" in keyed.reason("a")
    assert SECRET not in keyed.project.situation().tasks["a"].model_dump_json()


def test_a_secret_in_a_files_name_stays_out_of_the_task_when_the_gate_rewrites(keyed):
    keyed.agent('echo x > "$TOOL_KEY.txt"; echo rough > made.txt')
    keyed.configure(verification={"commands": ["sh -c 'test ! -e made.txt || echo tidy > made.txt'"]})
    keyed.allow_tasks("a")
    assert keyed.drain() == {"a": "NEEDS_HUMAN"}
    assert "one of your credentials" in keyed.reason("a")
    assert SECRET not in keyed.project.situation().tasks["a"].model_dump_json()


@pytest.mark.parametrize(
    "gate",
    ["head -c 9 leak; sleep 0.2; tail -c +10 leak; false", "cat leak >&2; false", "cat leak >> copy"],
    ids=["in two pieces", "on stderr", "in what it rewrites"],
)
def test_a_secret_that_the_gate_shows_is_in_no_log_record_or_prompt(keyed, gate):
    keyed.agent('printf "key $TOOL_KEY" > leak; echo > copy')
    keyed.configure(verification={"commands": [f"sh -c 'test ! -e leak || {{ {gate}; }}'"]})
    keyed.allow_tasks("a")
    assert keyed.drain() == {"a": "NEEDS_HUMAN"}
    assert stored_anywhere(keyed, "key [credential]")
    assert [path for path in stored_anywhere(keyed, SECRET) if path.name not in ("leak", "copy")] == []


def test_an_agent_without_its_secret_gives_way_and_says_where_to_put_it(keyed, monkeypatch):
    monkeypatch.delenv("TOOL_KEY")
    assert (
        "scripted has no TOOL_KEY; set it in"
        in keyed.cli("allow", *CONSENT, "--manifest", keyed.manifest("a"), code=2).err
    )
    keyed.agent(WRITE_A_FILE, "other", priority=1)
    keyed.allow_tasks("a")
    assert keyed.drain() == {"a": "COMPLETE"}
    assert keyed.calls("a") == ["other"]


@pytest.mark.parametrize(
    ("content", "mode", "words"),
    [
        (b"short\n", 0o600, "fewer than 8 characters"),
        (b"TOOL_KEY=made-up-secret\n", 0o600, "only the secret's value"),
        (b"made-up-secret\nand more\n", 0o600, "only the secret's value"),
        (SECRET.encode("utf-16"), 0o600, "one line of UTF-8"),
        (SECRET.encode(), 0o644, "chmod 600"),
    ],
)
def test_a_secrets_file_that_cannot_be_used_is_named(keyed, content, mode, words):
    save_secret(keyed, content, mode)
    assert words in keyed.cli("allow", *CONSENT, "--manifest", keyed.manifest("a"), code=2).err


def test_only_a_process_that_needs_the_variable_inherits_it(keyed):
    project = keyed.project
    assert "TOOL_KEY" not in environment(project.home)
    assert environment(project.home, *secret_variables(project.store))["TOOL_KEY"] == SECRET


@pytest.mark.usefixtures("daemon")
@pytest.mark.parametrize("worker", ["container", "host"])
def test_secrets_and_hosts_reach_only_their_agents_container(contained, engine, monkeypatch, worker):
    engine.serve_https("llm.example.com")
    monkeypatch.setenv("TOOL_KEY", "the-file-goes-first")
    monkeypatch.setenv("OTHER_KEY", OTHER)
    look = f'{{ printf %s "$TOOL_KEY|$OTHER_KEY" | tr a-z A-Z; echo; {FETCH} && echo reached; }}'
    contained.contained_agent(f"cat > prompt.txt; {look} > own.txt; sleep 2; {reply(result='capacity')}")
    own = {"secrets": ["TOOL_KEY", "OTHER_KEY"], "hosts": ["llm.example.com"]}
    other = {"command": ["sh", "-c", f"{look} > other.txt; true"], "priority": 1}
    contained.configure(agents={"scripted": own, "other": other}, isolation={"run_worker": worker})
    save_secret(contained, f"\ufeff{SECRET}\r\n".encode())
    run = contained.start("run", *CONSENT, "--manifest", contained.manifest("a"))
    until(lambda: any(each.name.endswith("-proxy") for each in engine.client.containers.list(ignore_removed=True)))
    inspected = str([each.attrs for each in engine.client.containers.list(ignore_removed=True)])
    assert run.wait(180) == 0
    assert "made-up" not in inspected
    assert contained.delivered("own.txt") == f"{SECRET}|{OTHER}".upper() + "\nreached"
    assert contained.delivered("prompt.txt").startswith("Implement one task")
    assert contained.delivered("other.txt") == "|"
