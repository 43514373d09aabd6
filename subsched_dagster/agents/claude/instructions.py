"""Gives Claude Code the base commit's instructions, through the folder that it reads an administrator's from.

It reads that folder even with no setting sources, so nothing in the workspace or in its home has to be switched on.
"""

import json
import posixpath
import re

from subsched_dagster.agents.instructions import front_matter
from subsched_dagster.agents.instructions.briefing import FOLDER, Briefing
from subsched_dagster.agents.instructions.extensions import Extensions
from subsched_dagster.agents.instructions.imports import disarmed, mentioned_file, with_imports
from subsched_dagster.config.agents import AgentSettings

MANAGED = "/etc/claude-code/.claude"
_MEMORY = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
# Other fields choose a model, which may be billed apart, or put work outside the call or files in the workspace.
_FIELDS = (
    *("name", "description", "when_to_use", "argument-hint", "arguments", "disable-model-invocation", "user-invocable"),
    *("allowed-tools", "disallowed-tools", "tools", "disallowedTools", "context", "agent", "skills", "maxTurns"),
)


def brief(briefing: Briefing, settings: AgentSettings) -> None:
    extensions = Extensions(briefing, "claude", settings)
    _add_rules(briefing)
    path = ".claude/settings.json"
    if hooks := extensions.hooks(path, extensions.settings_in(path, json.loads).get("hooks")):
        briefing.arguments += ["--settings", briefing.put(FOLDER, "hooks.json", json.dumps({"hooks": hooks}))]
    extensions.add_servers(".mcp.json", extensions.settings_in(".mcp.json", json.loads).get("mcpServers"))
    _add_helpers(briefing, extensions)
    if extensions.servers:
        servers = json.dumps({"mcpServers": extensions.servers})
        briefing.arguments += ["--mcp-config", briefing.put(FOLDER, "mcp.json", servers)]
    extensions.report()


def _add_rules(briefing: Briefing) -> None:
    """Write one rule with all that always holds, in order, and one for each file that holds only for some paths."""
    always: list[str] = []
    loaded: set[str] = set()
    scoped: list[tuple[str, str, list[str]]] = []
    for folder in briefing.source.folders_with("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude"):
        paths = briefing.admit(posixpath.join(folder, name) for name in _MEMORY)
        paths = paths or briefing.admit([posixpath.join(folder, "AGENTS.md")])
        for path in (*paths, *briefing.below(posixpath.join(folder, ".claude/rules"), ".md").values()):
            fields, body = ({}, briefing.text(path)) if path in paths else front_matter.split(briefing.text(path))
            if globs := _scope(folder, fields.get("paths")):
                scoped.append((path, body, globs))
            elif briefing.source.file(path) not in loaded:
                always.append(with_imports(briefing, path, body, loaded))
    if always:
        briefing.put(MANAGED, "rules/repository.md", disarmed("\n".join(always)))
    for number, (path, body, globs) in enumerate(scoped, 1):
        text = disarmed(with_imports(briefing, path, body, set(loaded)))
        briefing.put(MANAGED, f"rules/repository-{number}.md", front_matter.join({"paths": globs}, text))


def _scope(folder: str, stated: object) -> list[str]:
    """Return the globs, from the root, for which a file in this folder holds. With none, it always does."""
    words = re.findall(r"(?:\{[^}]*\}|[^,])+", stated) if isinstance(stated, str) else stated
    globs = [str(word).strip() for word in words] if isinstance(words, list) else []
    if not folder:
        return globs
    prefix = re.sub(r"[^\w./@+-]", "?", folder)
    return [f"{prefix}/{glob.lstrip('/') if '/' in glob else f'**/{glob}'}" for glob in globs or ["*"]]


def _add_helpers(briefing: Briefing, extensions: Extensions) -> None:
    """Add the subagents, commands and skills. Of two with one name, the outer one stands."""
    owners: dict[str, str] = {}
    for kind, suffix in (("agents", ".md"), ("commands", ".md"), ("skills", "")):
        for folder in briefing.source.folders_with(".claude"):
            for name, path in briefing.below(posixpath.join(folder, ".claude", kind), suffix).items():
                helper = f"{kind}/{name.partition('/')[0] if kind == 'skills' else name}"
                # In lower case, as the host's file system may not tell the cases apart.
                if owners.setdefault(helper.lower(), folder) != folder:
                    briefing.leave_out(posixpath.join(folder, ".claude", helper), "another one has the same name")
                elif ".claude-plugin" in name.lower().split("/"):
                    briefing.leave_out(path, "plugins are not loaded")
                elif suffix or posixpath.basename(name).casefold() == "skill.md":
                    briefing.put(MANAGED, f"{kind}/{name}", _helper(briefing, extensions, folder, path, kind))
                else:
                    briefing.copy(MANAGED, f"{kind}/{name}", path)


def _helper(briefing: Briefing, extensions: Extensions, folder: str, path: str, kind: str) -> str:
    """Return a subagent, command or skill with only the fields that it may have."""
    stated, body = front_matter.split(briefing.text(path))
    fields = {key: stated[key] for key in _FIELDS if stated.get(key) is not None}
    if hooks := extensions.hooks(path, stated.get("hooks")):
        fields["hooks"] = hooks
    if kind == "skills" and (globs := _scope(folder, stated.get("paths"))):
        fields["paths"] = globs
    # The CLI starts only the servers on its command line, and then every subagent can use them.
    servers = stated.get("mcpServers")
    for entry in servers if isinstance(servers, list) else [servers]:
        if isinstance(entry, dict):
            extensions.add_servers(path, entry)

    def from_base(mention: re.Match[str]) -> str:
        real = mentioned_file(briefing, "", mention[1])
        return f"@{briefing.show(real)}" if real and briefing.admit([real]) else mention[0]

    # The CLI attaches the files that a skill mentions. Markdown is more instructions; the rest is what it works on.
    return front_matter.join(fields, re.sub(r"(?<!\S)@(\S+\.md)\b", from_base, disarmed(body)))
