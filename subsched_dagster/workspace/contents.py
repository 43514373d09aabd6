"""What a commit only points to: its submodules and its Git LFS files.

Every address is read from the base commit. The commit itself may be an agent's, and only says what is wanted.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from subsched_dagster.errors import Outage
from subsched_dagster.workspace import lfs
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.pointers import Pointer, pointers_in, uses_lfs
from subsched_dagster.workspace.shared import Shared
from subsched_dagster.workspace.sources import Missing, Source
from subsched_dagster.workspace.submodules import GITLINK, Module, declared_in


@dataclass(frozen=True)
class Listing:
    submodules: dict[str, str]
    """The commit of each, by path."""
    large_files: dict[str, Pointer] | None
    """None if no attribute asks for Git LFS."""


@dataclass(frozen=True)
class _Submodule:
    name: str
    path: str
    address: str
    commit: str
    base: str | None
    """The commit that the base has for it."""
    readdressed: bool
    module: Module


@dataclass(frozen=True)
class Contents:
    """Fetches them for one bare repository, which is the project's or a submodule's, and puts them in its clones."""

    git: Git
    shared: Shared
    key: str = ""
    _listings: dict[str, Listing] = field(default_factory=dict, repr=False)

    @property
    def large_files(self) -> lfs.LargeFiles:
        return lfs.LargeFiles(self.git.directory, self.shared.path.parent)

    def listing(self, commit: str) -> Listing:
        if commit not in self._listings:
            tree = self.git("ls-tree", "-r", "-z", commit)
            entries = (entry.partition("\t") for entry in tree.split("\0") if entry.startswith(GITLINK))
            has_lfs = ".gitattributes\0" in tree and uses_lfs(self.git, commit)
            self._listings[commit] = Listing(
                {path: facts.split()[2] for facts, _, path in entries},
                pointers_in(self.git, commit) if has_lfs else None,
            )
        return self._listings[commit]

    def fetch(self, source: Callable[[], Source], base: str | None, commit: str, within: str = "") -> bool:
        """Fetch all that a commit points to, and return whether it needs Git LFS. Raises `Missing` or `Outage`."""
        source, pointers = cache(source), self.listing(commit).large_files
        if needs_lfs := pointers is not None:
            lfs.require_program()
        if pointers:
            self.large_files.fetch(source(), base, {within + path: each for path, each in pointers.items()})
        for each in self._submodules(base, commit):
            its_source, path = partial(source().submodule, each.name, each.path, each.address), within + each.path
            try:
                for needed in filter(None, (each.base, each.commit)):
                    each.module.fetch(its_source(), needed, f"the submodule {path}")
            except Missing:
                if each.readdressed:  # its commit may be only at the new address, which a person has yet to approve
                    continue
                raise
            needs_lfs |= self._of(each).fetch(its_source, each.base, each.commit, f"{path}/")
        return needs_lfs

    def try_fetch(self, source: Callable[[], Source], base: str, commit: str) -> str | None:
        """Fetch what can be had for unfinished work, and return why that is not everything."""
        try:
            self.fetch(source, base, commit)
        except (Missing, Outage) as error:
            return str(error)
        return None

    def fill(self, clone: Git, base: str | None, commit: str, excluded: str, *, standalone: bool) -> None:
        """Put what has been fetched in a clone of the commit, which no sandbox has had. It uses no network."""
        if pointers := self.listing(commit).large_files:
            with suppress(Missing):
                lfs.require_program()
                self.large_files.fill(clone, pointers)
        try:
            submodules = list(self._submodules(base, commit))
        except Missing:  # an agent may have to mend .gitmodules
            return
        for each in submodules:
            folder = clone.directory.resolve() / each.path
            # Where case is ignored, a link of the same commit may have taken a folder's place.
            if folder.resolve() != folder or not folder.is_dir() or not each.module.has(each.commit):
                continue
            is_new = not (folder / ".git").exists()
            each.module.check_out(folder, each.commit, standalone=standalone)
            if is_new:
                _register(clone, each, folder, excluded)
            self._of(each).fill(Git(folder), each.base, each.commit, excluded, standalone=standalone)

    def _of(self, submodule: _Submodule) -> "Contents":
        return Contents(Git(submodule.module.path), self.shared, submodule.module.key)

    def _submodules(self, base: str | None, commit: str) -> Iterator[_Submodule]:
        """Yield those of a commit's submodules that the base has an address for."""
        if not base or not (wanted := self.listing(commit).submodules):
            return
        trusted = declared_in(self.git, base)
        for name, own in (trusted if commit == base else declared_in(self.git, commit)).items():
            if (known := trusted.get(name)) and own.path in wanted:
                module = Module.named(self.shared, self.key, known.address)
                before, readdressed = self.listing(base).submodules.get(known.path), own.address != known.address
                yield _Submodule(name, own.path, known.address, wanted[own.path], before, readdressed, module)


def _register(clone: Git, submodule: _Submodule, folder: Path, excluded: str) -> None:
    """Make a new repository in a clone what `git submodule update --init` would have made."""
    if not submodule.address.startswith("."):
        Git(folder)("remote", "add", "--", "origin", submodule.address)
    with (folder / ".git/config").open("a") as config:
        config.write(lfs.FILTER)
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text(excluded)
    clone("config", f"submodule.{submodule.name}.active", "true")
    clone.attempt("--literal-pathspecs", "submodule", "--quiet", "absorbgitdirs", "--", submodule.path)
