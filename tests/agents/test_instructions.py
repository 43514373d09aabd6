"""What each built-in agent is given of a commit."""

import json
import tomllib
from pathlib import PurePath, PurePosixPath

import pytest

from subsched_dagster.agents.claude.instructions import MANAGED
from subsched_dagster.agents.codex.instructions import SKILLS
from subsched_dagster.agents.instructions import front_matter
from subsched_dagster.agents.instructions.briefing import COPIES, FOLDER, MAX_BYTES, Briefing
from subsched_dagster.agents.instructions.source import Source
from subsched_dagster.agents.providers import PROVIDERS
from subsched_dagster.config.agents import AgentSettings
from subsched_dagster.errors import Outage
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.tree import Tree
from tests.rig.site import git

ALWAYS = {"claude": f"{MANAGED}/rules/repository.md", "codex": f"{FOLDER}/AGENTS.md"}
Link = PurePosixPath
both = pytest.mark.parametrize("cli", ["claude", "codex"])


class Given:
    def __init__(self, folder, cli, committed, edited=(), **settings):
        git(folder, "init", "-q", "repo")
        self._write(root := folder / "repo", committed)
        git(root, "add", "-A")
        git(root, "commit", "-q", "--allow-empty", "-m", "Base")
        self._write(root, dict(edited))
        briefing = Briefing(Source(Tree(Git(root), "HEAD")), root)
        PROVIDERS[cli].brief(briefing, AgentSettings(**settings))
        self.arguments, self.notes = briefing.arguments, "\n".join(briefing.notes)
        self.paths = {
            f"{mount}/{path.relative_to(source)}": path
            for mount, source in briefing.write(folder / "shown").items()
            for path in source.rglob("*")
            if not path.is_dir()
        }
        self.files = {name: path.read_text() for name, path in self.paths.items()}
        self.always = self.files.get(ALWAYS[cli], "")

    def _write(self, root, files):
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, PurePath):
                (root / name).symlink_to(content)
            else:
                (root / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def fields(self, name):
        return front_matter.split(self.files[f"{MANAGED}/{name}"])[0]


@pytest.fixture
def given(tmp_path):
    return lambda *args, **settings: Given(tmp_path, *args, **settings)


def hook(command, **more):
    return [{"matcher": "Edit", "hooks": [{"type": "command", "command": command, **more}]}]


@both
def test_a_repository_without_instructions_adds_nothing(given, cli):
    got = given(cli, {"README.md": "An app."})
    assert (got.files, got.arguments, got.notes) == ({}, [], "")


@pytest.mark.parametrize(("cli", "file"), [("claude", "AGENTS.md"), ("codex", "CLAUDE.md")])
def test_the_other_agents_file_stands_in_for_a_missing_one(given, cli, file):
    assert "Use tabs.\nAlways.\n" in given(cli, {file: "\ufeffUse tabs.\r\nAlways.\r\n"}).always


def test_imports_are_followed_once_each_and_not_in_code(given):
    got = given(
        "claude",
        {
            "CLAUDE.md": "See @docs/a.md, and **@docs/with\\ space.md#a**.\n`@code.md` a@code.md\n```\n@code.md\n```",
            "docs/a.md": "First. @../CLAUDE.md @b.md",
            "docs/b.md": "Second. @a.md",
            "docs/with space.md": "Third.",
            "code.md": "Never.",
        },
    )
    assert [got.always.count(word) for word in ("See", "First.", "Second.", "Third.", "Never.")] == [1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    "target", ["~/.codex/auth.json", "/proc/self/environ", "//./workspace/a.md", "../secret", "x/../../../workspace/a"]
)
def test_an_import_from_outside_is_not_left_for_the_cli_to_follow(given, tmp_path, target):
    (tmp_path / "secret").write_text("hunter2")
    text = f"**@{target}** and `@/components`"
    got = given("claude", {"CLAUDE.md": text, ".claude/commands/a.md": text})
    assert len(got.files) == 2
    assert all(f"**{target}** and `@/components`" in each for each in got.files.values())
    assert "hunter2" not in got.always


@both
def test_links_are_followed_only_within_the_commit(given, tmp_path, cli):
    (tmp_path / "secret").write_text("hunter2")
    got = given(
        cli,
        {
            "docs/agents.md": "Use tabs.",
            **dict.fromkeys(("CLAUDE.md", "AGENTS.md"), Link("docs/agents.md")),
            **dict.fromkeys(("pkg/CLAUDE.md", "pkg/AGENTS.md"), Link("../../secret")),
            **dict.fromkeys((".claude/skills", ".codex/skills"), Link("../.agents/skills")),
            ".agents/skills/a/SKILL.md": "A skill.",
            ".agents/skills/a/outside": tmp_path / "secret",
            ".agents/skills/a/loop": Link("loop"),
            ".agents/skills/a/up": Link(".."),
        },
    )
    assert "Use tabs." in got.always
    assert set(got.files) == {ALWAYS[cli], f"{MANAGED + '/skills' if cli == 'claude' else SKILLS}/a/SKILL.md"}
    assert "hunter2" not in str(got.files)
    assert not any(path.is_symlink() for path in got.paths.values())


@pytest.mark.parametrize(
    ("path", "front", "globs"),
    [
        ("app/[id]/CLAUDE.md", "", ["app/?id?/**/*"]),
        (".claude/rules/a/b.md", "paths: src/*.{ts,js}, *.py", ["src/*.{ts,js}", "*.py"]),
        (".claude/rules/a.md", "paths:\n  - **/*.py", ["**/*.py"]),
        ("pkg/.claude/rules/a.md", "paths: ['*.py', src/**]", ["pkg/**/*.py", "pkg/src/**"]),
    ],
)
def test_a_nested_file_or_a_rule_with_paths_holds_only_there(given, path, front, globs):
    got = given("claude", {path: f"---\n{front}\n---\nUse tabs."})
    assert got.fields("rules/repository-1.md") == {"paths": globs}
    assert not got.always


@pytest.mark.parametrize(
    ("front", "fields"),
    [
        ("name: a\nmodel: opus[1m]\neffort: max\nmemory: project\nisolation: worktree", {"name": "a"}),
        (
            "description: Use when: asked\ntools: [Read]\n'model': opus",
            {"description": "Use when: asked", "tools": ["Read"]},
        ),
        ('description: "a\\n---\\nmodel: opus"', {"description": "a\n---\nmodel: opus"}),
        ("hooks: {Stop: [{hooks: [{command: x}]}]}\nmcpServers: [{a: {command: x}}]", {}),
        ("model: opus\n\t{ not yaml", {}),
    ],
)
def test_front_matter_keeps_only_harmless_fields(given, front, fields):
    names = ("agents/a.md", "commands/a.md", "skills/a/SKILL.md", "skills/b/skill.md")
    got = given("claude", {f".claude/{name}": f"\ufeff---\r\n{front}\r\n---\r\nBody" for name in names})
    assert [got.fields(name) for name in names] == [fields] * len(names)
    assert {text.count("---") for text in got.files.values()} == {2}
    assert not got.arguments


def test_a_nested_skill_is_offered_in_its_folder_unless_its_name_is_taken(given):
    skills = {
        f"{folder}/SKILL.md": folder for folder in (".claude/skills/a", "p/.claude/skills/a", "p/.claude/skills/b")
    }
    got = given("claude", skills | {".claude/commands/c.md": "Follow @docs/c.md on @app.py", "docs/c.md": "More."})
    assert got.fields("skills/a/SKILL.md") == {}
    assert got.fields("skills/b/SKILL.md") == {"paths": ["p/**/*"]}
    assert "same name: p/.claude/skills/a" in got.notes
    assert f"Follow @{COPIES}/docs/c.md on @app.py" in got.files[f"{MANAGED}/commands/c.md"]
    assert got.files[f"{COPIES}/docs/c.md"] == "More."


@pytest.mark.parametrize(
    ("command", "run"),
    [
        ('"$CLAUDE_PROJECT_DIR"/.claude/a.sh', f'"{COPIES}"/.claude/a.sh'),
        ('sh "${CLAUDE_PROJECT_DIR}/.claude/a.sh" > .claude/log', f'sh "{COPIES}/.claude/a.sh" > .claude/log'),
        ("sh ./.claude/a.sh; ~/.claude/a.sh", f"sh {COPIES}/.claude/a.sh; ~/.claude/a.sh"),
        ("sh same.sh && sh edited.sh data.txt", f"sh same.sh && sh {COPIES}/edited.sh data.txt"),
    ],
)
def test_a_named_hook_runs_the_base_commits_script(given, command, run):
    edited = dict.fromkeys((".claude/a.sh", "edited.sh", "data.txt"), "edited")
    settings = {"env": {"A": "b"}, "hooks": {"Stop": hook(command, model="opus"), "PreToolUse": hook("x")}}
    committed = dict.fromkeys((*edited, "same.sh"), "base") | {".claude/settings.json": settings}
    got = given("claude", committed, edited, hooks=["Stop", "Stopp"])
    assert json.loads(got.files[got.arguments[1]]) == {"hooks": {"Stop": hook(run)}}
    assert {text for name, text in got.files.items() if name.endswith(".sh")} == {"base"}
    assert "agents.claude.hooks does not name them: PreToolUse" in got.notes
    assert "the base commit does not define: Stopp" in got.notes


def test_codex_gets_the_named_hooks_and_servers_and_no_other_setting(given):
    config = """model_provider = "other"
        [[hooks.Stop]]
        matcher = "Edit"
        hooks = [{type = "command", command = "echo \\"it's\\"\\n"}]
        [mcp_servers]
        "a.b" = {command = "a", env = {A = "b"}, auth = "chatgpt"}
        other = {command = "b"}"""
    files = {".codex/config.toml": config, ".codex/hooks.json": {"hooks": {"Stop": hook("x", timeout=None)}}}
    got = given("codex", files, hooks="Stop", mcp_servers="a.b")
    assert tomllib.loads("\n".join(word for word in got.arguments if not word.startswith("-"))) == {
        "hooks": {"Stop": hook("x") + hook('echo "it\'s"\n')},
        "mcp_servers": {"a.b": {"command": "a", "env": {"A": "b"}}},
    }


@pytest.mark.parametrize(
    ("cli", "path", "content"),
    [
        ("claude", ".claude/settings.json", "{"),
        ("claude", ".claude/settings.json", {"hooks": {"Stop": ["x"]}}),
        ("codex", ".codex/config.toml", "= 1"),
        ("codex", ".codex/hooks.json", {"hooks": ["x"]}),
    ],
)
def test_a_broken_definition_stops_only_those_who_asked_for_it(tmp_path_factory, cli, path, content):
    assert not Given(tmp_path_factory.mktemp("plain"), cli, {path: content}).arguments
    with pytest.raises(Outage, match=f"{path} in the base commit is invalid"):
        Given(tmp_path_factory.mktemp("named"), cli, {path: content}, hooks="Stop")


@both
def test_what_is_past_a_limit_is_left_out_and_named(given, cli):
    folder = ".claude" if cli == "claude" else ".agents"
    copies = {f"{folder}/skills/a/copy-{number}": Link("../../../data") for number in range(40)}
    got = given(cli, {"AGENTS.md": "Use tabs.", "data": "x" * (1 << 20), "p/AGENTS.md": "x" * (2 << 20), **copies})
    assert "Use tabs." in got.always
    assert sum(map(len, got.files.values())) <= MAX_BYTES
    assert "may have 1 MiB: p/AGENTS.md" in got.notes
    assert f"32 MiB in all: {folder}/skills/a/copy-" in got.notes


def test_codex_is_told_where_to_read_the_nested_files_that_do_not_fit_its_prompt(given):
    got = given("codex", {"a/AGENTS.md": "a" * 20_000, "b/AGENTS.md": "b" * 20_000})
    assert "a" * 20_000 in got.always
    assert f"Before you work under b/, read {COPIES}/b/AGENTS.md" in got.always
    assert "b" * 20_000 in got.files[f"{COPIES}/b/AGENTS.md"]
