"""Collects the files and arguments that give one call the repository's instructions."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from subsched_dagster.agents.instructions.source import Source
from subsched_dagster.text import one_line
from subsched_dagster.workspace import files
from subsched_dagster.workspace.tree import MAX_SCRIPT_BYTES

FOLDER = "/instructions"
"""Where a sandbox finds what is not in one of its CLI's own folders."""
COPIES = f"{FOLDER}/base"
"""Where it finds files of the base commit, at their paths in the repository."""
MAX_FILES = 5000
MAX_BYTES = 32 << 20
_TOO_LARGE = f"a file of instructions may have {MAX_SCRIPT_BYTES >> 20} MiB"
_TOO_MANY = f"an agent gets at most {MAX_FILES} files of instructions, with {MAX_BYTES >> 20} MiB in all"


class Briefing:
    """Every read of the base commit goes through here, and counts towards the limits."""

    def __init__(self, source: Source, workspace: Path) -> None:
        self.source, self._workspace = source, workspace
        self.arguments: list[str] = []
        """More arguments for the CLI."""
        self._notes: list[str] = []
        self._left_out: dict[str, list[str]] = {}
        self._mounts: dict[str, dict[str, tuple[bytes, bool]]] = {}
        self._count = self._bytes = 0

    @property
    def notes(self) -> list[str]:
        """What the call's log should say of all that the agent does not get."""
        left_out = (
            f"Left out, as {why}: {', '.join(paths[:3])}" + (f" and {len(paths) - 3} more" if paths[3:] else "")
            for why, paths in self._left_out.items()
        )
        return [one_line(note, 600) for note in (*left_out, *self._notes)]

    def note(self, text: str) -> None:
        self._notes.append(text)

    def leave_out(self, what: str, why: str) -> None:
        if what not in (listed := self._left_out.setdefault(why, [])):
            listed.append(what)

    def admit(self, paths: Iterable[str]) -> list[str]:
        """Return those of the paths that are files within the limits, and read them ahead."""
        admitted = []
        for path in filter(self.source.file, paths):
            if (size := self.source.size(path)) > MAX_SCRIPT_BYTES:
                self.leave_out(path, _TOO_LARGE)
            elif self._count >= MAX_FILES or self._bytes + size > MAX_BYTES:
                self.leave_out(path, _TOO_MANY)
            else:
                self._count, self._bytes = self._count + 1, self._bytes + size
                admitted.append(path)
        self.source.load(admitted)
        return admitted

    def below(self, folder: str, suffix: str = "") -> dict[str, str]:
        """Admit the files below a folder, and return their paths by their names in it."""
        paths = (f"{folder}/{name}" for name in self.source.files_in(folder) if name.endswith(suffix))
        return {path.removeprefix(f"{folder}/"): path for path in self.admit(paths)}

    def text(self, path: str) -> str:
        """Return an admitted file's text, without a BOM or carriage returns."""
        return self.source.content(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def read(self, path: str) -> str:
        """Admit a file and return its text, which is empty if there is none."""
        return self.text(path) if self.admit([path]) else ""

    def is_changed(self, path: str) -> bool:
        """Return whether the workspace has anything but the base commit's file at this path."""
        real = self.source.file(path) or path
        return files.read_bytes(self._workspace, path, MAX_SCRIPT_BYTES + 1) != self.source.content(real)

    def put(self, mount: str, name: str, text: str) -> str:
        """Add a file to the folder that the sandbox sees at `mount`, and return its path there."""
        self._mounts.setdefault(mount, {})[name] = (text.encode(errors="replace"), False)
        return f"{mount}/{name}"

    def copy(self, mount: str, name: str, path: str) -> None:
        """Add an admitted file as it is."""
        self._mounts.setdefault(mount, {})[name] = (self.source.content(path), self.source.is_executable(path))

    def show(self, path: str) -> str:
        """Add an admitted file to `COPIES`, and return its path there."""
        self.copy(FOLDER, str(PurePosixPath(COPIES, path).relative_to(FOLDER)), path)
        return f"{COPIES}/{path}"

    def write(self, folder: Path) -> dict[str, Path]:
        """Write it all into a new folder, as plain files, and return what `Command.shown` needs."""
        shown = {mount: folder / str(number) for number, mount in enumerate(self._mounts)}
        for mount, contents in self._mounts.items():
            for name, (content, is_executable) in contents.items():
                (path := shown[mount] / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                path.chmod(0o755 if is_executable else 0o644)
        return shown
