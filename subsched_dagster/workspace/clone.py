"""A task's workspace: a standalone clone that, once made, only the sandbox runs git in."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from subsched_dagster.core.task import Task
from subsched_dagster.errors import Killed, SubschedError
from subsched_dagster.sandbox.base import Command, Listener, Sandbox
from subsched_dagster.sandbox.output import Tail
from subsched_dagster.workspace import files, history
from subsched_dagster.workspace.git import GitError
from subsched_dagster.workspace.repository import EXCLUDED, Repository, task_ref

MAX_BUNDLE_BYTES = 256 << 20
SNAPSHOT_TIMEOUT_SECONDS = 600


class HandOverError(SubschedError):
    """What the sandbox left cannot be taken as commits."""


@dataclass(frozen=True)
class Workspace:
    path: Path
    repository: Repository

    def seed(self, task: Task, commit: str, base_name: str, base: str) -> None:
        """Clone afresh at `commit`."""
        fresh = self._beside("fresh")
        files.remove(fresh)
        self.repository.clone(fresh, task.branch, commit, base_name, base)
        files.remove(self.path)
        fresh.rename(self.path)

    def advance(self, sandbox: Sandbox, owner: str, task: Task, commit: str, base_name: str, base: str) -> None:
        """Like `seed`, but the ignored files stay: installed dependencies, and any that the agent has yet to add."""
        if self.path.exists():
            fresh = self._beside("fresh")
            files.remove(fresh)
            self.repository.clone(fresh, task.branch, commit, base_name, base)
            self.path.chmod(0o755)
            files.remove(self.path / ".git")
            (fresh / ".git").rename(self.path / ".git")
            files.remove(fresh)
            reset = ("sh", "-c", "git reset --quiet --hard && git clean --quiet -ffd")
            if sandbox.run(Command(reset, self.path, owner, SNAPSHOT_TIMEOUT_SECONDS), Listener()).ok:
                return
        self.seed(task, commit, base_name, base)

    def set_aside(self) -> Path:
        """Keeps a workspace that cannot be handed over from being replaced."""
        kept = Path(tempfile.mkdtemp(prefix=f"{self.path.name}.broken-", dir=self.path.parent))
        return self.path.replace(kept)

    def snapshot(self, sandbox: Sandbox, owner: str, task: Task, message: str, name: str = "checkpoint") -> str:
        """Imports all the work, committed or not, under the task's ref `name`, and returns its tidied tip."""
        seed = task.commits.seed
        assert seed
        with tempfile.NamedTemporaryFile(dir=self.path.parent, suffix=".bundle", buffering=0) as bundle:

            def receive(chunk: bytes) -> None:
                if bundle.tell() + len(chunk) > MAX_BUNDLE_BYTES:
                    raise HandOverError(f"the change is larger than {MAX_BUNDLE_BYTES >> 20} MiB")
                bundle.write(chunk)

            errors = Tail(500)
            ended = sandbox.run(self._bundling(owner, seed, message), Listener(stdout=receive, stderr=errors.feed))
            if ended.killed:
                raise Killed(f"git in the workspace was killed ({ended})")
            if not ended.ok:
                raise HandOverError(f"git in the workspace {ended}: {errors}")
            try:
                raw = self.repository.import_bundle(
                    Path(bundle.name), "refs/heads/snapshot", task_ref(task.key, f"{name}-incoming")
                )
            except GitError as error:
                raise HandOverError(str(error)) from None
        if not self.repository.descends(raw, seed):
            raise HandOverError("the commits do not descend from the task's head")
        tip = history.tidy(self.repository, seed, raw)
        self.repository.keep(task_ref(task.key, name), tip)
        return tip

    def has_side_work(self, sandbox: Sandbox, owner: str) -> bool:
        """On another branch or in the stash, where a snapshot does not look."""
        git = ("git", "-c", "safe.directory=*", "--git-dir=.git")
        argv = (*git, "rev-list", "-1", "--all", "--not", "HEAD", "--remotes")
        found = Tail(100)
        command = Command(argv, self.path, owner, SNAPSHOT_TIMEOUT_SECONDS, read_only=True)
        return not sandbox.run(command, Listener(stdout=found.feed)).ok or bool(str(found))

    def _bundling(self, owner: str, seed: str, message: str) -> Command:
        env = {"SEED": seed, "MESSAGE": message, "EXCLUDED": EXCLUDED, "GIT_CONFIG_GLOBAL": os.devnull}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"] = self.repository.identity.name
            env[f"GIT_{role}_EMAIL"] = self.repository.identity.email
        script = Path(__file__).with_name("snapshot.sh").read_text()
        return Command(("sh", "-c", script), self.path, owner, SNAPSHOT_TIMEOUT_SECONDS, env=env, read_only=True)

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")
