"""Gives Codex the base commit's instructions. `agent.sh` hides those of the workspace from it."""

import json
import posixpath
import tomllib
from collections.abc import Mapping

from subsched_dagster.agents.instructions.briefing import FOLDER, Briefing
from subsched_dagster.agents.instructions.extensions import Extensions, unreadable
from subsched_dagster.agents.instructions.imports import with_imports
from subsched_dagster.config.agents import AgentSettings

SKILLS = "/etc/codex/skills"
MAX_NESTED_BYTES = 32 << 10
"""How much of the nested files goes into the prompt. Codex is told where to read the rest."""
MAX_ARGUMENT_BYTES = 100 << 10
_CONFIG, _HOOKS = ".codex/config.toml", ".codex/hooks.json"
# Among the other keys are those that would lend a server the login.
_SERVER_KEYS = (
    *("command", "args", "env", "env_vars", "cwd", "url", "http_headers", "env_http_headers", "bearer_token_env_var"),
    *("startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec", "enabled_tools", "disabled_tools", "required"),
)


def brief(briefing: Briefing, settings: AgentSettings) -> None:
    extensions = Extensions(briefing, "codex", settings)
    config = extensions.settings_in(_CONFIG, tomllib.loads)
    if text := _agents_md(briefing, config):
        briefing.put(FOLDER, "AGENTS.md", text)

    hooks = extensions.hooks(_HOOKS, extensions.settings_in(_HOOKS, json.loads).get("hooks"))
    for event, groups in extensions.hooks(_CONFIG, config.get("hooks")).items():
        hooks[event] = [*hooks.get(event, ()), *groups]
    if hooks:  # the workspace is untrusted, so these are the only hooks that the flag lets run
        briefing.arguments += ["--dangerously-bypass-hook-trust", *_override("hooks", hooks)]
    extensions.add_servers(_CONFIG, config.get("mcp_servers"))
    if servers := extensions.servers.items():
        kept = {name: {key: server[key] for key in _SERVER_KEYS if key in server} for name, server in servers}
        briefing.arguments += _override("mcp_servers", kept)
    extensions.report()

    first = briefing.below(".agents/skills")
    taken = {name.partition("/")[0] for name in first}  # one folder is often a link to the other
    second = {name: path for name, path in briefing.below(".codex/skills").items() if name.split("/")[0] not in taken}
    for name, path in (first | second).items():
        briefing.copy(SKILLS, name, path)


def _agents_md(briefing: Briefing, config: Mapping[str, object]) -> str:
    """Return one text with the file that Codex would choose in each folder."""
    stated, fallbacks = config.get("developer_instructions"), config.get("project_doc_fallback_filenames")
    names = ["AGENTS.override.md", "AGENTS.md", *map(str, fallbacks if isinstance(fallbacks, list) else ())]
    names = [name for name in (*names, "CLAUDE.md") if "/" not in name]
    parts, room = [stated] if isinstance(stated, str) else [], MAX_NESTED_BYTES
    for folder in briefing.source.folders_with(*names):
        texts = ((path, briefing.read(path)) for path in (posixpath.join(folder, name) for name in names))
        path, text = next((each for each in texts if each[1].strip()), ("", ""))
        if not path:
            continue
        if posixpath.basename(path) == "CLAUDE.md":
            text = with_imports(briefing, path, text, set())
        else:
            text = f"Contents of {path} in the base commit:\n\n{text.strip()}\n"
        if not folder:
            parts.append(text)
        elif (size := len(text.encode(errors="replace"))) <= room:
            room -= size
            parts.append(f"This holds only for the files under {folder}/. {text}")
        else:
            parts.append(f"Before you work under {folder}/, read {briefing.put(FOLDER, f'base/{path}', text)}.\n")
    return "\n".join(parts)


def _override(key: str, value: Mapping[str, object]) -> list[str]:
    """Return the arguments that set a table of Codex's settings."""
    import tomlkit  # slow to import, and few calls need it

    table = tomlkit.inline_table()
    try:
        table.update(value)
        setting = f"{key}={table.as_string()}"
        if len(setting.encode()) > MAX_ARGUMENT_BYTES:
            raise ValueError(f"the named {key} may have {MAX_ARGUMENT_BYTES >> 10} KiB")
    except ValueError as error:
        raise unreadable(".codex/", error) from None
    return ["-c", setting]
