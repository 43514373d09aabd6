"""Picks out the repository's hooks and MCP servers that the settings name. Both CLIs describe them alike."""

import re
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, JsonValue, TypeAdapter, ValidationError

from subsched_dagster.agents.instructions.briefing import COPIES, Briefing
from subsched_dagster.config.agents import AgentSettings
from subsched_dagster.errors import Outage
from subsched_dagster.text import one_line

Definition = dict[str, JsonValue]
"""One hook or server, in its CLI's own terms, which subsched only passes on."""
_T = TypeVar("_T")
_AGENT_FOLDERS = (".claude", ".codex", ".agents")
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_ROOT = r"\$CLAUDE_PROJECT_DIR|\$\{CLAUDE_PROJECT_DIR(?::-[^}]*)?\}|\$\(git rev-parse --show-toplevel\)|\$PWD|\$\{PWD\}"
_PATH = re.compile(rf"""(?:(?:{_ROOT})(?P<quotes>"?/["']?)|(?<![^\s"'=;&|(]))(?:\./)?(?P<path>[\w.][\w./-]*)""")


class _Group(BaseModel):
    model_config = ConfigDict(extra="allow")
    hooks: list[Definition]


def unreadable(path: str, why: object) -> Outage:
    """Return the error for a definition that was asked for. To work without it could be to work without a guard."""
    advice = "mend it, or name no hooks and MCP servers in subsched.yaml"
    return Outage("repository", f"{path} in the base commit is invalid: {one_line(str(why))}; {advice}", lasting=True)


class Extensions:
    def __init__(self, briefing: Briefing, name: str, settings: AgentSettings) -> None:
        self._briefing, self._name = briefing, name
        self._named = {"hooks": settings.hooks, "mcp_servers": settings.mcp_servers}
        self._found: dict[str, set[str]] = {"hooks": set(), "mcp_servers": set()}
        self._shown: set[str] = set()
        self.servers: dict[str, Definition] = {}
        """The named servers that have been found so far."""

    def settings_in(self, path: str, parse: Callable[[str], object]) -> dict[str, object]:
        """Return the top level of a settings file. A broken one matters only if something was named."""
        try:
            text = self._briefing.read(path)
            if isinstance(settings := parse(text) if text.strip() else {}, dict):
                return settings
            raise ValueError("expected an object")
        except (ValueError, RecursionError) as error:
            if any(self._named.values()):
                raise unreadable(path, error) from None
            self._briefing.leave_out(path, "it cannot be parsed")
            return {}

    def hooks(self, path: str, defined: object) -> dict[str, list[Definition]]:
        """Return the groups of hooks for each named event, out of those that a file defines."""
        chosen = self._choose("hooks", path, defined, list[_Group])
        for groups in chosen.values():
            for group in groups:
                group.hooks = [self._from_base(hook) for hook in group.hooks]
        return {event: [group.model_dump() for group in groups] for event, groups in chosen.items()}

    def add_servers(self, path: str, defined: object) -> None:
        """Keep the named servers out of those that a file defines. The first definition of a name stands."""
        for name, server in self._choose("mcp_servers", path, defined, Definition).items():
            self.servers.setdefault(name, self._from_base(server))

    def report(self) -> None:
        """Note what was defined and not named, and the reverse."""
        for key, named in self._named.items():
            setting = f"agents.{self._name}.{key}"
            if unnamed := sorted(self._found[key] - set(named)):
                self._briefing.note(f"Not run, as {setting} does not name them: {', '.join(unnamed)}")
            if missing := sorted(set(named) - self._found[key]):
                self._briefing.note(f"{setting} names what the base commit does not define: {', '.join(missing)}")

    def _choose(self, key: str, path: str, defined: object, shape: type[_T]) -> dict[str, _T]:
        if not isinstance(defined, dict):
            if defined and self._named[key]:
                raise unreadable(path, f"expected {key} by name")
            return {}
        self._found[key].update(map(str, defined))
        chosen = {}
        for name in filter(defined.__contains__, self._named[key]):
            try:
                chosen[name] = TypeAdapter(shape).validate_python(defined[name])
            except ValidationError as error:
                fault = error.errors()[0]
                raise unreadable(path, f"{'.'.join(map(str, (name, *fault['loc'])))}: {fault['msg']}") from None
        return chosen

    def _from_base(self, definition: Definition) -> Definition:
        """Point a definition at the base commit's scripts, and take away its choice of a model."""
        result: Definition = {key: each for key, each in definition.items() if key != "model" and each is not None}
        for key in result.keys() & {"command", "args", "headersHelper"}:
            value = result[key]
            result[key] = [self._pointed(word) for word in value] if isinstance(value, list) else self._pointed(value)
        return result

    def _pointed(self, text: JsonValue) -> JsonValue:
        return _PATH.sub(self._base_copy, text) if isinstance(text, str) else text

    def _base_copy(self, word: re.Match[str]) -> str:
        briefing, path = self._briefing, word["path"]
        if ".." in path.split("/") or not briefing.source.file(path):
            return word[0]
        if (folder := path.partition("/")[0]) in _AGENT_FOLDERS:
            if folder not in self._shown:  # all of it, as a script may use those beside it
                self._shown.add(folder)
                for each in briefing.below(folder).values():
                    briefing.show(each)
        # Any other script is likely to need the project around it, so it stays in place while it is the base's.
        elif not (path.endswith(_SCRIPTS) or briefing.source.is_executable(path)) or not briefing.is_changed(path):
            return word[0]
        if not briefing.admit([path]):
            raise unreadable(path, "it is past the limits on instructions")
        briefing.show(path)
        return f"{COPIES}{word['quotes'] or '/'}{path}"
