"""A task's workspace: a clone that, once made, only the sandbox runs git in."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from subsched_dagster.errors import Killed, SubschedError, full_disk, is_disk_full
from subsched_dagster.lifecycle.outcome import Outcome
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.sandbox.base import Command, Listener, Sandbox
from subsched_dagster.sandbox.output import Tail
from subsched_dagster.text import tail
from subsched_dagster.workspace import files, history, messages
from subsched_dagster.workspace.git import LARGE_FILE_BYTES, GitError
from subsched_dagster.workspace.pointers import pointers_added, uses_lfs
from subsched_dagster.workspace.repository import EXCLUDED, Repository, task_ref

MAX_BUNDLE_BYTES = 256 << 20
MAX_LFS_BYTES = 4 << 30
SNAPSHOT_TIMEOUT_SECONDS = 600
_ASIDE, _LEFT_BRANCH = "left aside: ", "HEAD has left the branch"


class HandOverError(SubschedError):
    """A workspace's work cannot be imported into the project's repository as commits."""


class SandboxFull(HandOverError):
    """The sandbox's own temporary folder is full. Unlike a full disk, waiting does not mend that."""


@dataclass(frozen=True)
class Snapshot:
    """A workspace's work, as it was imported into the project's repository."""

    tip: str
    """The last commit, which includes the changes that the agent did not commit."""
    aside: tuple[str, ...]
    """The branches, stashes, detached commits and submodules that hold work which `tip` lacks."""


@dataclass(frozen=True)
class Workspace:
    """The clone in which an agent or a command works on a task."""

    path: Path
    repository: Repository

    @property
    def caches(self) -> Path:
        """The folder of its task's download caches."""
        return self.path.with_name("caches")

    @property
    def discarded(self) -> Path:
        """Where it is moved to be deleted, so that a kill cannot leave half of it in its place."""
        return self._sibling("discarded")

    def seed(self, task: Task, commit: str, base_name: str, base: str) -> None:
        """Replace the workspace with a fresh clone at `commit`."""
        fresh = self._sibling("fresh")
        files.remove(fresh)
        self.repository.clone(fresh, task.branch, commit, base_name, base)
        files.remove(self.path)
        fresh.rename(self.path)

    def advance(self, sandbox: Sandbox, owner: str, task: Task, commit: str, base_name: str, base: str) -> None:
        """Move the workspace to `commit`, and keep its ignored files.

        Those are installed dependencies, and any that the agent has yet to add. If that fails, it is cloned afresh.
        """
        if self.path.exists():
            fresh = self._sibling("fresh")
            files.remove(fresh)
            self.repository.clone(fresh, task.branch, commit, base_name, base)
            self.path.chmod(0o755)
            files.remove(self.path / ".git")
            (fresh / ".git").rename(self.path / ".git")
            for path in self.repository.contents.listing(commit).submodules:
                if (fresh / path).resolve() == fresh.resolve() / path:
                    files.make_folder(self.path, path)  # so that no link leads to it
                    files.remove(self.path / path)
                    (fresh / path).rename(self.path / path)
            files.remove(fresh)
            reset = ("sh", "-c", "git reset --quiet --hard && git clean --quiet -ffd")
            if sandbox.run(Command(reset, self.path, owner, SNAPSHOT_TIMEOUT_SECONDS), Listener()).ok:
                return
        self.seed(task, commit, base_name, base)

    def set_aside(self) -> Path:
        """Rename a broken workspace, so that a new clone does not replace its files, and return its new path."""
        kept = Path(tempfile.mkdtemp(prefix=f"{self.path.name}.broken-", dir=self.path.parent))
        return self.path.replace(kept)

    def snapshot(
        self, sandbox: Sandbox, owner: str, task: Task, outcome: Outcome | None = None, name: str = "checkpoint"
    ) -> Snapshot:
        """Import all the workspace's work, committed or not, into the project's repository as the task's ref `name`.

        What was not committed is named from the `outcome` of the call that left it.
        """
        seed, repository = task.commits.seed, self.repository
        assert seed
        command = self._bundle_command(owner, seed, messages.UNNAMED, BRANCH=task.branch)
        raw, said = self._hand_over(sandbox, command, task_ref(task.key, f"{name}-incoming"))
        if not repository.descends(raw, seed):
            # It may rewrite its own commits, but not what the base or a person gave it. Leaving the branch drops none.
            given = (seed,) if _LEFT_BRANCH in said else (task.commits.base, task.commits.theirs)
            floors = [each for each in given if each and repository.descends(seed, each)]
            try:
                raw = history.on_seed(repository, raw, seed, floors or [seed], messages.UNNAMED)
            except history.Conflict as conflict:
                raise HandOverError(f"it left commits behind that it was given, and {conflict} with them") from None
        if (tip := history.tidy(repository, seed, raw)) != seed:
            tip = messages.named(repository, tip, task, outcome)
        repository.keep(task_ref(task.key, name), tip)
        return Snapshot(tip, tuple(re.findall(f"^{_ASIDE}(.+)", said, re.MULTILINE)))

    def commit_rewrites(self, sandbox: Sandbox, owner: str, commit: str, message: str, ref: str) -> str:
        """Commit the changes to the files that `commit` tracks, and return the result: `commit` if there are none."""
        raw, _ = self._hand_over(sandbox, self._bundle_command(owner, commit, message, TRACKED_ONLY="yes"), ref)
        if not self.repository.descends(raw, commit):
            raise HandOverError("the commits do not descend from the task's head")
        return history.tidy(self.repository, commit, raw)

    def _hand_over(self, sandbox: Sandbox, command: Command, ref: str) -> tuple[str, str]:
        """Run the bundling script, import its bundle as `ref`, and return that commit and the script's messages."""
        with tempfile.NamedTemporaryFile(dir=self.path.parent, suffix=".bundle", buffering=0) as bundle:

            def receive(chunk: bytes) -> None:
                if bundle.tell() + len(chunk) > MAX_BUNDLE_BYTES:
                    raise HandOverError(f"the change is larger than {MAX_BUNDLE_BYTES >> 20} MiB")
                bundle.write(chunk)

            errors = Tail(2000)
            ended = sandbox.run(command, Listener(stdout=receive, stderr=errors.feed))
            if ended.killed:
                raise Killed(f"git in the workspace was killed ({ended})")
            if not ended.ok:
                if is_disk_full(errors) and not full_disk(self.path):
                    raise SandboxFull("its uncommitted files do not fit in the sandbox's temporary folder")
                raise HandOverError(f"git in the workspace {ended}: {tail(str(errors), 500)}")
            try:
                raw = self.repository.import_bundle(Path(bundle.name), "refs/heads/snapshot", ref)
            except GitError as error:
                raise HandOverError(str(error)) from None
        self._take_large_files(raw, command.env["SEED"])
        return raw, str(errors)

    def _take_large_files(self, commit: str, seed: str) -> None:
        """Copy the content of the new Git LFS files. git-lfs has kept what was committed, and the rest is in place."""
        git, kept = self.repository.git, self.repository.contents.large_files
        if not (uses_lfs(git, commit) or (kept.git_dir / "lfs").exists()):
            return
        room = MAX_LFS_BYTES
        for path, pointer in (each for each in pointers_added(git, commit, f"^{seed}") if not kept.has(each[1])):
            if pointer.size > room:
                raise HandOverError(f"its new Git LFS files are larger than {MAX_LFS_BYTES >> 30} GiB")
            if kept.take(pointer, self.path, f".git/{pointer.place}") or kept.take(pointer, self.path, path):
                room -= pointer.size

    def has_side_work(self, sandbox: Sandbox, owner: str) -> bool:
        """Return whether there are commits on another branch or in the stash, which a snapshot leaves out."""
        git = ("git", "-c", "safe.directory=*", "--git-dir=.git")
        argv = (*git, "rev-list", "-1", "--all", "--not", "HEAD", "--remotes")
        found = Tail(100)
        command = Command(argv, self.path, owner, SNAPSHOT_TIMEOUT_SECONDS, read_only=True)
        return not sandbox.run(command, Listener(stdout=found.feed)).ok or bool(str(found))

    def _bundle_command(self, owner: str, seed: str, message: str, **more: str) -> Command:
        """Return the command that prints the workspace's commits since `seed` as a git bundle."""
        env = {"SEED": seed, "MESSAGE": message, "EXCLUDED": EXCLUDED, "GIT_CONFIG_GLOBAL": os.devnull, "ASIDE": _ASIDE}
        env |= {"TRACKED_ONLY": "", "LEFT_BRANCH": _LEFT_BRANCH, "LARGE_FILE_BYTES": str(LARGE_FILE_BYTES), **more}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"] = self.repository.identity.name
            env[f"GIT_{role}_EMAIL"] = self.repository.identity.email
        names = ["snapshot.sh"] if env["TRACKED_ONLY"] else ["snapshot.sh", "left_aside.sh"]
        script = "".join(Path(__file__).with_name(name).read_text() for name in names)
        return Command(("sh", "-c", script), self.path, owner, SNAPSHOT_TIMEOUT_SECONDS, env=env, read_only=True)

    def _sibling(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")
