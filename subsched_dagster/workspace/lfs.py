"""Keeps the content of Git LFS files beside a bare repository, and moves it to and from servers and clones."""

import hashlib
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from subsched_dagster.workspace import files
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.pointers import MAX_POINTER_BYTES, Pointer, pointers_added
from subsched_dagster.workspace.sources import Missing, Source, failure
from subsched_dagster.workspace.submodules import settings_in

FILTER = (
    '[filter "lfs"]\n\tclean = git-lfs clean -- %f\n\tsmudge = git-lfs smudge -- %f\n'
    "\tprocess = git-lfs filter-process\n\trequired = true\n"
)
"""What a clone's config needs, so that its commits have pointers. It does nothing until an attribute asks for it."""
_FETCH = ("fetch", "origin", "refs/heads/wanted")
_BLOCK_BYTES, _OBJECTS_AT_ONCE = 1 << 20, 500


def require_program() -> None:
    if not shutil.which("git-lfs"):
        raise Missing("it uses Git LFS, but git-lfs is not installed on this machine; install it")


@dataclass(frozen=True)
class LargeFiles:
    git_dir: Path
    scratch: Path
    """A folder on the same disk that no sandbox can read."""

    def path(self, pointer: Pointer) -> Path:
        return self.git_dir / pointer.place

    def has(self, pointer: Pointer) -> bool:
        return self.path(pointer).is_file()

    def added_by(self, *revisions: str) -> dict[Pointer, str]:
        """Return the pointers that these commits write, and whose content is here, each with a path that has it."""
        if not (self.git_dir / "lfs").exists():
            return {}
        return {each: path for path, each in pointers_added(Git(self.git_dir), *revisions) if self.has(each)}

    def take(self, pointer: Pointer, root: Path, relative: str) -> bool:
        """Keep a file that a sandbox may have written, if it is the pointer's content. Return whether that is here."""
        if self.has(pointer):
            return True
        with files.opened(root, relative) as source:
            if source is None or os.fstat(source.fileno()).st_size != pointer.size:
                return False
            draft, digest, left = self.git_dir / f"lfs/tmp/{secrets.token_hex(8)}", hashlib.sha256(), pointer.size
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as copy:
                    while block := source.read(min(left, _BLOCK_BYTES)):
                        digest.update(block)
                        left -= copy.write(block)
                if digest.hexdigest() == pointer.oid:
                    self.path(pointer).parent.mkdir(parents=True, exist_ok=True)
                    draft.replace(self.path(pointer))
            finally:
                draft.unlink(missing_ok=True)
        return self.has(pointer)

    def fetch(self, source: Source, base: str | None, pointers: Mapping[str, Pointer]) -> None:
        """Get the content of these files from the operator's checkout, or from the server that `base` names."""
        folders = [*source.git_dirs]
        if source.address and not source.is_remote:
            folders += [Path(source.address), Path(source.address, ".git")]
        lacking = {
            path: pointer
            for path, pointer in pointers.items()
            if not (self.has(pointer) or any(self.take(pointer, each.resolve(), pointer.place) for each in folders))
        }
        if not lacking:
            return
        server = self._server(source, base, "lfs.url")
        said = self._transfer(source, server, _FETCH, lacking.values()) if server else "no usable server is named"
        if path := next((path for path, pointer in lacking.items() if not self.has(pointer)), None):
            error = failure(f"the Git LFS file {path} cannot be fetched", said or "the server has no such content")
            advice = "if your checkout can fetch it, run `git lfs fetch` there"
            raise Missing(f"{error}; {advice}") if source.work_tree else error

    def push(self, source: Source, base: str, pointers: Collection[Pointer]) -> str | None:
        """Upload content to the server that `base` names, and return what went wrong, if anything did."""
        require_program()
        if not (server := self._server(source, base, "lfs.pushurl", "lfs.url")):
            return ".lfsconfig names no HTTP server"
        ids = [pointer.oid for pointer in pointers]
        batches = (ids[start : start + _OBJECTS_AT_ONCE] for start in range(0, len(ids), _OBJECTS_AT_ONCE))
        errors = (self._transfer(source, server, ("push", "--object-id", "origin", *batch)) for batch in batches)
        return next(filter(None, errors), None)

    def fill(self, clone: Git, pointers: Mapping[str, Pointer]) -> None:
        """Put the content in place of the pointers, in a clone that no sandbox has had. It is copied, never linked."""
        root, filled = clone.directory.resolve(), []
        earlier = time.time() - 5  # than the index, or git would read each file again whenever it looks
        for path, pointer in pointers.items():
            target = root / path
            is_plain = target.resolve() == target and target.is_file()
            if is_plain and target.stat().st_size < MAX_POINTER_BYTES and self.has(pointer):
                shutil.copyfile(self.path(pointer), target)
                os.utime(target, (earlier, earlier))
                filled.append(path)
        if filled:  # which also gives the clone its own objects, for `git stash` and `git restore`
            clone("update-index", "-z", "--stdin", stdin="".join(f"{path}\0" for path in filled))

    def _server(self, source: Source, base: str | None, *keys: str) -> str | None:
        settings = settings_in(Git(self.git_dir), base, ".lfsconfig") if base else {}
        if written := next((settings[key] for key in keys if settings.get(key)), None):
            named = Source(source.resolve(written))
            if not named.is_remote or written.lower().startswith(("http://", "https://")):
                return named.address if named.is_remote else None
            source = named  # an ssh address names a repository
        return f"{(source.address or '').removesuffix('.git')}.git/info/lfs" if source.is_remote else None

    def _transfer(
        self, source: Source, server: str, arguments: Sequence[str], wanted: Collection[Pointer] = ()
    ) -> str | None:
        """Run git-lfs against a server, and return its first complaint if no way of asking works."""
        (objects := self.git_dir / "lfs/objects").mkdir(parents=True, exist_ok=True)
        complaints = []
        for config in source.configs(server):
            # In a repository of its own, because git-lfs logs its environment on an error, and the token is in that.
            with tempfile.TemporaryDirectory(dir=self.scratch, prefix="lfs-") as folder:
                Git(Path(folder))("init", "--quiet", "--bare", "--template=")
                Git(Path(folder))("fast-import", "--quiet", stdin=_commit_of(wanted))
                Path(folder, "lfs").mkdir()
                Path(folder, "lfs/objects").symlink_to(objects)
                settings = {"remote.origin.url": server, "lfs.url": server, "lfs.locksverify": "false"}
                settings |= {"lfs.basictransfersonly": "true", "lfs.transfer.maxretries": "2"}
                done = Git(Path(folder), config | settings).attempt("lfs", *arguments)
            if not done.returncode:
                return None
            complaints.append(done.stderr or done.stdout or f"git-lfs exited with {done.returncode}")
        return complaints[0]


def _commit_of(pointers: Collection[Pointer]) -> str:
    """Return a commit with just these pointers, as `git fast-import` reads it. git-lfs fetches only by commit."""
    script = [f"commit {_FETCH[-1]}\ncommitter subsched <> 0 +0000\ndata 0\n"]
    for oid, size in pointers:
        text = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n"
        script.append(f"M 100644 inline {oid}\ndata {len(text)}\n{text}\n")
    script.append("M 100644 inline .gitattributes\ndata 13\n* filter=lfs\n\n")
    return "".join(script)
