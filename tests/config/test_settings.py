import json

import pytest

from subsched_dagster.config.settings import Settings, load_settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.views.settings import effective_settings

CLEAN = """\
github:
  repo: acme/app
  include_labels: [prêt]
  completion:
    close_issue: true
execution:
  concurrency: 3
  max_task_runtime: 5400
"""


def load(tmp_path, content):
    (path := tmp_path / "subsched.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(path)


def test_defaults_are_the_originals_with_longer_timeouts():
    settings = Settings()
    assert settings.execution.agent_timeout_seconds == 3600
    assert settings.verification.timeout_seconds == 900
    assert settings.verification.commands == ("pytest", "ruff check .")
    assert settings.forge.include_labels == ("ai-ready",)
    assert settings.isolation.backend == "disabled"


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN + "verification:\nqueue:\n  priority:\nagents:\n",
        CLEAN.replace("5400", "1h30m"),
        CLEAN.replace("5400", "1.5H"),
        CLEAN.replace("3", '"3"'),
        CLEAN.replace("true", "yes"),
        "---\n# comment\n" + CLEAN.rstrip(),
    ],
)
def test_a_file_as_people_save_it_means_the_same(tmp_path, content):
    settings = load(tmp_path, content)
    assert settings.model_dump() == load(tmp_path, CLEAN).model_dump()
    assert (settings.execution.concurrency, settings.execution.max_task_runtime) == (3, 5400)


def test_an_empty_file_is_the_defaults(tmp_path):
    assert load(tmp_path, "") == Settings()


def test_words_that_yaml_would_convert_stay_as_typed(tmp_path):
    settings = load(tmp_path, "github: {base_branch: 1.10, include_labels: [no]}\nverification: {commands: [true]}")
    assert (settings.forge.base_branch, settings.forge.include_labels) == ("1.10", ("no",))
    assert settings.verification.commands == ("true",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("github:\n  repo: a/b\n  repo: c/d\n", ":3: repo: duplicate key, first on line 2"),
        ("execution:\n  concurency: 2\n", ":2: execution.concurency: unknown key; did you mean concurrency?"),
        ("agents:\n  claude:\n    Priority: 2\n", ":3: agents.claude.Priority: unknown key; did you mean priority?"),
        ("zzz: 1\n", ":1: zzz: unknown key; expected one of forge, github, agents"),
        ("execution:\n\n  concurrency: 0\n", ":3: execution.concurrency: expected 1 or more"),
        ("execution:\n  concurrency: yes\n", ":2: execution.concurrency: expected a whole number"),
        ("execution:\n  max_task_runtime: soon\n", ":2: execution.max_task_runtime: expected a duration"),
        ("github:\n  repo: app\n", ":2: github.repo: expected owner/name"),
        ("github:\n  base_branch: --upload-pack=x\n", ":2: github.base_branch: expected a branch name"),
        ("github:\n  mode: list\n", ":2: github.mode: list mode needs issues"),
        ("github:\n  issues: [1]\n", ":2: github.issues: would be ignored; set mode: list"),
        ("github:\n  include_labels: ai-ready\n", ":2: github.include_labels: expected a list"),
        ("billing:\n  api_fallback: true\n", ":2: billing.api_fallback: only false is supported (found 'true')"),
        ("billing:\n  metered_usage: maybe\n", ":2: billing.metered_usage: expected true or false"),
        ("billing:\n  api_falback: false\n", ":2: billing.api_falback: unknown key; did you mean api_fallback?"),
        ("routing:\n  local_estimate: off\n", ":2: routing.local_estimate: expected a section"),
        ("isolation:\n  runtime: podman\n", ":2: isolation.runtime: expected 'docker' (found 'podman')"),
        ("queue:\n  priority:\n    tie_break: x\n", ":3: queue.priority.tie_break: expected 'issue_number_asc'"),
        ("agents:\n  cluade:\n", ":2: agents.cluade: not a built-in agent"),
        ("agents:\n  claude: {enabled: off}\n", ":1: agents: enable at least one agent"),
        (
            "agents: {claude: {}}\nisolation:\n  backend: host\n",
            ":3: isolation.backend: claude runs only in a container",
        ),
        ("isolation:\n  memory: 1g\n", ":1: isolation: memory would be ignored"),
        ("isolation:\n  backend: container\n  image: python:3\n", ":3: isolation.image: expected an image pinned"),
        ("github:\n\trepo: a/b\n", ":2: indented with a tab"),
        ("```yaml\ngithub:\n```\n", ":1: a Markdown fence"),
        ("github:\n  repo:\xa0a/b\n  mode: label\n", ":2: a non-breaking space"),
        ("isolation:\n  auth: {claude: ~.auth}\n", ":2: isolation.auth.claude: expected an absolute path"),
        ("isolation:\n  allow_hosts: [10.0.0.1]\n", ":2: isolation.allow_hosts[0]: expected a host's name"),
        ("agents:\n  codex:\n    effort: {default: max}\n", ":3: agents.codex.effort.default: expected one of low"),
        ("agents:\n  claude:\n    models: {review: a}\n", ":3: agents.claude.models.review: unknown key"),
        ("agents:\n  claude:\n    models: {default: --x}\n", ":3: agents.claude.models.default: expected a name"),
        ("agents:\n  claude:\n    hooks: [all]\n", ":3: agents.claude.hooks[0]: expected the name of a hook's event"),
        ("agents:\n  x:\n    command: [x]\n    mcp_servers: a\n", ":4: agents.x.mcp_servers: would be ignored"),
        ("agents:\n  claude:\n    reserve: 20\n", ":3: agents.claude.reserve: expected a share"),
        ("agents:\n  x:\n    command: [a]\n    reserve: 5%\n", ":4: agents.x.reserve: would be ignored"),
        ("schedule:\n  cron: 22:00\n", ":2: schedule.cron: expected minute, hour"),
        ("schedule:\n  cron: 0 0 LW * *\n", ":2: schedule.cron: expected minute, hour"),
        ("schedule:\n  cron: 0 0 * * *\n  timezone: Berlin\n", ":3: schedule.timezone: expected an IANA"),
        ("github: [\n", ":2: a [ or { here or above is not closed"),
        ("- a\n", ":1: top level: expected a section"),
        ("a: !!python/object/apply:os.getpid []\n", ":1: YAML reads a leading ! as a tag"),
        ("[" * 50 + "]" * 50, ": nested more than 30 levels deep"),
        ("# ok\n# prêt\n".encode("latin-1"), ":2: not UTF-8"),
        (CLEAN.encode("utf-16"), ":1: not UTF-8"),
        ("#" * (2 << 20), ": larger than the limit of 1 MiB"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_fault_exits_2_with_file_line_key_and_remedy(site, content, message):
    (site.root / "subsched.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert f"{site.root / 'subsched.yaml'}{message}" in site.cli("config", "validate", code=2).err


@pytest.mark.parametrize(
    "command",
    ["true && false", "a|b", "pytest > log", "a; b", "echo 'open", 'echo "$HOME"', "echo `id`", "CI=1 pytest", "cd x"],
)
def test_g3_shell_syntax_in_a_gate_command_is_refused(site, command):
    site.configure(verification={"commands": ["true", command]})
    message = site.cli("config", "validate", code=2).err
    assert "verification.commands[1]" in message
    assert "sh -c" in message


@pytest.mark.parametrize(
    "command", ["sh -c 'true && echo $HOME'", 'pytest -k "a or b|c"', r"find . -exec true {} \;", "grep 'x$' \"it's\""]
)
def test_quoted_shell_syntax_is_only_an_argument(site, command):
    site.configure(verification={"commands": [command]})
    assert site.project.settings.verification.commands == (command,)


def test_validate_prints_settings_that_load_to_the_same(site, tmp_path):
    printed = site.cli("config", "validate").out
    assert load(tmp_path, printed).model_dump() == site.project.settings.model_dump()


def test_validate_as_json_tells_what_would_keep_a_run_from_starting(site):
    site.configure(isolation={"backend": "disabled"})
    native, dry = (
        json.loads(site.cli("config", "validate", "--json", "--repo", "a/b", "--issues", "2", *flags).out)
        for flags in (["--allow-native"], ["--allow-native", "--dry-run"])
    )
    assert (native["mode"], native["selection"], native["settings"]["github"]["repo"]) == ("native", "issues #2", "a/b")
    assert "isolation.backend is disabled" in native["notes"][0]
    assert (dry["mode"], dry["notes"]) == ("dry-run", [])


def test_validate_says_what_it_understood_of_a_query(site):
    assert "# Selected: all open issues." in site.cli("config", "validate", "Execute all open issues").out
    assert site.cli("config", "validate", "whatever looks easy", code=2).err


def test_forge_has_the_keys_of_github_and_each_is_shown_under_its_own_name(tmp_path):
    old, new = load(tmp_path, CLEAN), load(tmp_path, CLEAN.replace("github:", "forge:"))
    assert old.forge == new.forge
    assert new.forge.kind == "github"
    assert {"forge", "github"} & effective_settings(old, None).keys() == {"github"}
    assert {"forge", "github"} & effective_settings(new, None).keys() == {"forge"}
    assert effective_settings(new, "a/b")["forge"]["repo"] == "a/b"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("forge: {repo: a/b}\ngithub: {repo: a/b}", ":2: github: forge and github are two names"),
        ("forge: {kind: gitea}", "forge.api_url: expected your server's API"),
        ("forge: {kind: gitea, api_url: 'https://git.example.com'}", "such as https://git.example.com/api/v1"),
        ("forge: {api_url: 'https://git.example.com/api/v1/'}", "set kind: gitea"),
        ("forge: {kind: Forgejo}", "write kind: gitea"),
        ("forge: {kind: gitlab}", "expected 'github' or 'gitea'"),
        ("github: {kind: gitea}", "rename this section to forge"),
        ("forge: {mode: list}", "forge.mode: list mode needs issues"),
    ],
)
def test_a_forge_that_does_not_add_up_is_refused(tmp_path, text, words):
    with pytest.raises(InvalidInput, match=words):
        load(tmp_path, text)
